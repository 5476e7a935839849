package ops_test

import (
	"context"
	"fmt"
	"log"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/ops"
)

// Orders that are not paid within ten minutes.
func ExampleIntervalJoin() {
	type event struct {
		Order  string
		Minute int64
	}
	p := weir.New("unpaid")
	byOrder := func(events ...event) ops.Keyed[string, event] {
		timed := weir.EventTimeUnix(weir.FromSlice(p, events), func(e event) int64 { return e.Minute }, time.Minute)
		return ops.KeyBy(timed, func(e event) string { return e.Order })
	}
	orders, payments := byOrder(event{"a", 1}, event{"b", 2}, event{"c", 3}), byOrder(event{"a", 5}, event{"c", 30})

	joined := ops.IntervalJoin(orders, payments, 0, 10*time.Minute, func(order, _ event) event { return order })
	var unpaid []event
	weir.ToSlice(joined.UnmatchedLeft, &unpaid)
	if _, err := p.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
	fmt.Println(unpaid)
	// Output: [{b 2} {c 3}]
}

// At most two tuples are between the gate and the end of the slow step.
func ExampleGate() {
	p := weir.New("gate")
	acks := weir.Pending[string](p)
	admitted := ops.Gate(weir.FromSlice(p, []string{"a", "b", "c"}), acks, 2)
	done := ops.MapConcurrently(admitted, 8, func(_ context.Context, s string) (string, error) { return strings.ToUpper(s), nil })
	weir.Connect(done, acks)
	var results []string
	weir.ToSlice(done, &results)
	if _, err := p.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
	fmt.Println(results)
	// Output: [A B C]
}

func ExampleTryMap() {
	p := weir.New("numbers")
	numbers := ops.TryMap(weir.FromSlice(p, []string{"1", "two", "3"}), strconv.Atoi)
	var good []int
	var bad []weir.Failure[string]
	weir.ToSlice(numbers, &good)
	weir.ToSlice(weir.Errors[string](numbers.Operator()), &bad)
	_, err := p.Run(context.Background())
	fmt.Println(good, bad[0].Tuple, err)
	// Output: [1 3] two <nil>
}
