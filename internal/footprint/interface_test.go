package footprint_test

import (
	"testing"

	"github.com/weir/weir/internal/footprint"
)

func TestWeigherLooksInsideAnInterface(t *testing.T) {
	type envelope struct{ Body any }
	if got := footprint.Weigher[envelope]()(&envelope{make([]byte, 1000)}); got < 1000 || got > 1200 {
		t.Errorf("a body of 1000 bytes weighs %d", got)
	}
}
