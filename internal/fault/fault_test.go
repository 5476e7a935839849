package fault

import (
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
)

func TestTogetherRunsItsCallsSideBySide(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for count := range 4 {
			var begun sync.WaitGroup
			begun.Add(count)
			calls := make([]int, count)
			err := Together(count, func(i int) {
				begun.Done()
				begun.Wait()
				calls[i]++
			})
			if err != nil {
				t.Fatal(err)
			}
			for i, n := range calls {
				if n != 1 {
					t.Errorf("call %d of %d had ended %d times", i, count, n)
				}
			}
		}
	})
}

func TestTogetherReturnsTheErrorOfTheFirstCallThatFails(t *testing.T) {
	failure := errors.New("the disk is full")
	failFrom := func(first int) error {
		return Together(3, func(i int) {
			switch {
			case i == 2:
				panic("a bug")
			case i >= first:
				Raise(failure)
			}
		})
	}
	for first := range 2 {
		if err := failFrom(first); !errors.Is(err, failure) {
			t.Errorf("from call %d: got %v", first, err)
		}
	}
	if err := failFrom(2); err == nil || !strings.Contains(err.Error(), "a bug") {
		t.Errorf("a panic gave %v", err)
	}
}
