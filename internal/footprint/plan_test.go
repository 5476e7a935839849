package footprint

import (
	"math/rand"
	"reflect"
	"testing"
	"testing/quick"
)

func TestAPlanWeighsAsReflectionDoes(t *testing.T) {
	type item struct {
		Name  string
		Count int
		Tags  []string
	}
	type value struct {
		Text   string
		Items  []item
		Pair   [2]item
		ByName map[string]item
		Next   *item
		Raw    []byte
	}
	weigh := Weigher[value]()
	agrees := func(v value) bool { return weigh(&v) == (*Meter)(nil).weigh(reflect.ValueOf(v), weigherBreadth) }
	if err := quick.Check(agrees, &quick.Config{MaxCount: 30, Rand: rand.New(rand.NewSource(1))}); err != nil || !agrees(value{}) {
		t.Error("the two differ")
	}
}
