package ops_test

import (
	"context"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

type charge struct {
	Card           string
	Minute, Amount int64
}

func cardOf(c charge) string  { return c.Card }
func amountOf(c charge) int64 { return c.Amount }

func chargesOf(p *weir.Pipeline, all ...charge) weir.Stream[charge] {
	return weir.EventTimeUnix(weir.FromSlice(p, all), func(c charge) int64 { return c.Minute }, time.Minute, weir.Lag(5*time.Minute))
}

// someCharges are a little out of order.
func someCharges() weir.Stream[charge] {
	return chargesOf(weir.New("cards"), charge{"a", 2, 1}, charge{"a", 1, 1}, charge{"b", 3, 40}, charge{"a", 12, 900}, charge{"b", 25, 5})
}

func printEach[T any](results weir.Stream[T], describe func(T) string) {
	weir.ToFunc(results, func(_ context.Context, result T) error {
		_, err := fmt.Println(describe(result))
		return err
	})
	if _, err := results.Pipeline().Run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func printAll[T any](results weir.Stream[T]) {
	printEach(results, func(result T) string { return fmt.Sprint(result) })
}

// Each card's total so far in the hour, every ten minutes.
func ExampleAggregateEarly() {
	totals, _ := ops.AggregateEarly(ops.KeyBy(someCharges(), cardOf), window.Interval(time.Hour), 10*time.Minute, agg.Sum(amountOf))
	printEach(totals, func(r ops.Early[string, int64]) string {
		return fmt.Sprint(r.AsOf.Format("15:04 "), r.Key, " ", r.Value)
	})
	// Output:
	// 00:10 a 2
	// 00:10 b 40
	// 00:20 a 902
	// 00:30 b 45
	// 01:00 a 902
	// 01:00 b 45
}

func ExampleRunning() {
	printAll(ops.Running(ops.KeyBy(someCharges(), cardOf), 10*time.Minute, agg.Sum(amountOf)))
	// Output:
	// {insert a 2}
	// {insert b 40}
	// {replace a 902}
	// {replace b 45}
}

func ExampleLatest() {
	printAll(ops.Latest(ops.KeyBy(someCharges(), cardOf), time.Hour))
	// Output:
	// {insert a {a 12 900}}
	// {insert b {b 25 5}}
}

// How many cards last paid a large amount, and how many a small one.
func ExampleGroupBy() {
	latest := ops.Latest(ops.KeyBy(someCharges(), cardOf), 10*time.Minute)
	bySize := ops.GroupBy(latest, func(c charge) bool { return c.Amount > 10 })
	printAll(ops.Running(bySize, 10*time.Minute, agg.Count[charge]()))
	// Output:
	// {insert false 1}
	// {insert true 1}
	// {remove false 1}
	// {replace true 2}
	// {insert false 1}
	// {replace true 1}
}

func ExampleRunningTop() {
	printAll(ops.RunningTop(ops.KeyBy(someCharges(), func(charge) string { return "all" }), 10*time.Minute, 2, func(a, b charge) int { return int(b.Amount - a.Amount) }))
	// Output:
	// {insert {all 1} {b 3 40}}
	// {insert {all 2} {a 2 1}}
	// {replace {all 1} {a 12 900}}
	// {replace {all 2} {b 3 40}}
}

// A refund finds its card's charges, however much later it comes.
func ExampleRunningJoin() {
	charges := someCharges()
	refunds := chargesOf(charges.Pipeline(), charge{"b", 9000, -40})
	pairs := ops.RunningJoin(ops.KeyBy(charges, cardOf), ops.KeyBy(refunds, cardOf), time.Minute)
	printEach(pairs, func(c ops.Change[ops.PairKey, ops.Joined[charge, charge]]) string {
		return fmt.Sprint(c.Op, c.Value.Left, c.Value.Right)
	})
	// Output:
	// insert {b 3 40} {b 9000 -40}
	// insert {b 25 5} {b 9000 -40}
}

func ExampleLookup() {
	type card struct{ ID, Bank string }
	charges := chargesOf(weir.New("banks"), charge{"a", 1, 5}, charge{"z", 2, 7})
	cards := weir.FromSlice(charges.Pipeline(), []card{{"a", "North"}, {"b", "South"}})
	found := ops.Lookup(ops.KeyBy(charges, cardOf), ops.KeyBy(cards, func(c card) string { return c.ID }))
	printEach(found, func(j ops.Joined[charge, card]) string {
		return fmt.Sprintf("%d %q %t", j.Left.Amount, j.Right.Bank, j.HasRight)
	})
	// Output:
	// 5 "North" true
	// 7 "" false
}

// Each charge with the limit that its card had at the time.
func ExampleLookupAsOf() {
	charges := chargesOf(weir.New("limits"), charge{"a", 5, 80}, charge{"a", 20, 80})
	limits := chargesOf(charges.Pipeline(), charge{"a", 0, 100}, charge{"a", 10, 50})
	found, _ := ops.LookupAsOf(ops.KeyBy(charges, cardOf), ops.KeyBy(limits, cardOf))
	printEach(found, func(j ops.Joined[charge, charge]) string { return fmt.Sprint(j.Left.Amount, " of ", j.Right.Amount) })
	// Output:
	// 80 of 100
	// 80 of 50
}

func ExampleCall() {
	cards := weir.FromSlice(weir.New("calls"), []string{"a", "b", "c"})
	printAll(ops.Call(cards, 8, time.Second, func(ctx context.Context, card string) (string, error) {
		return strings.ToUpper(card), ctx.Err() // ask the service here, with ctx
	}))
	// Output:
	// A
	// B
	// C
}

func ExampleInOrder() {
	ordered, _ := ops.InOrder(chargesOf(weir.New("order"), charge{"a", 2, 0}, charge{"b", 1, 0}))
	printAll(ordered)
	// Output:
	// {b 1 0}
	// {a 2 0}
}

// The minutes since each card's previous charge.
func ExampleRecent() {
	gaps, _ := ops.Recent(ops.KeyBy(someCharges(), cardOf), 2, func(recent []charge) string {
		return fmt.Sprint(recent[0].Card, " ", recent[len(recent)-1].Minute-recent[0].Minute)
	})
	printAll(gaps)
	// Output:
	// a 0
	// a 1
	// b 0
	// a 10
	// b 22
}

func ExampleSilence() {
	alerts, _ := ops.Silence(ops.KeyBy(someCharges(), cardOf), 15*time.Minute)
	printEach(alerts, func(s ops.Silent[string]) string { return s.Key + s.AlertAt.Format(" at 15:04") })
	// Output: b at 00:18
}

// Small charges, and then a large one.
func ExampleMatch() {
	probing := ops.Match(ops.KeyBy(someCharges(), cardOf), ops.Pattern[charge]{
		Text: "small{2,} big", Within: 15 * time.Minute,
		Define: map[string]func(charge) bool{
			"small": func(c charge) bool { return c.Amount < 2 },
			"big":   func(c charge) bool { return c.Amount > 500 },
		},
	})
	printEach(probing.Matches, func(f ops.Found[string, charge]) string { return fmt.Sprint(f.Tuples) })
	// Output: [{small {a 1 1}} {small {a 2 1}} {big {a 12 900}}]
}
