package weir_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/weirtest"
)

// Silent reports each device that sends nothing for a minute of event time.
func Silent(beats weir.Stream[string]) (weir.Stream[string], *weir.KeyedState[string, int]) {
	op := weir.NewOperator(beats.Pipeline(), "silent").Named("silent")
	in := weir.NewInput(op, "in", beats)
	out := weir.NewOutput[string](op, "out", weir.Free)
	counts := weir.NewKeyedState[string, int](op, "counts")
	timers := weir.NewTimers(op, "deadlines", weir.InEventTime, func(device string, _ time.Time) error {
		count, _ := counts.Get(device)
		counts.Delete(device)
		out.Submit(fmt.Sprintf("%s stopped after %d", device, count))
		return nil
	})
	in.OnTuple(func(device string) error {
		count, _ := counts.Get(device)
		counts.Set(device, count+1)
		timers.SetAfter(device, time.Minute)
		return nil
	})
	return out.Stream(), counts
}

func ExampleNewTimers() {
	type beat struct {
		Device string
		Second int64
	}
	p := weir.New("devices")
	beats := weir.FromSlice(p, []beat{{"pump", 0}, {"fan", 10}, {"pump", 50}, {"pump", 100}})
	beats = weir.EventTimeUnix(beats, func(b beat) int64 { return b.Second }, time.Second)
	alerts, _ := Silent(ops.Map(beats, func(b beat) string { return b.Device }))
	weir.ToFunc(alerts, printLine)
	if _, err := p.Run(context.Background()); err != nil {
		fmt.Println(err)
	}
	// Output:
	// fan stopped after 1
	// pump stopped after 3
}

func printLine[T any](_ context.Context, tuple T) error {
	_, err := fmt.Println(tuple)
	return err
}

func ExampleKeyedState_Query() {
	ctx := context.Background()
	p := weir.New("devices")
	feed := weir.NewFeed[string](p)
	_, beatsSoFar := Silent(weir.EventTime(feed.Stream(), func(string) time.Time { return time.Now() }))
	run, err := p.Start(ctx)
	if err != nil {
		panic(err)
	}
	if err := feed.Send(ctx, "pump"); err != nil {
		panic(err)
	}
	if err := run.Flush(ctx); err != nil {
		panic(err)
	}
	fmt.Println(beatsSoFar.Query(ctx, "pump"))
	if _, err := run.Drain(ctx); err != nil {
		panic(err)
	}
	// Output: 1 true <nil>
}

func TestSilent(t *testing.T) {
	h := weirtest.New(t)
	in := weirtest.NewTimedInput[string](h, "in")
	out := weirtest.NewRecorder[string](h, "out")
	h.Start(func(p *weir.Pipeline) {
		alerts, _ := Silent(in.Stream(p))
		out.Record(alerts)
	})
	in.SendAt(weirtest.Second(0), "pump", "pump")
	in.Watermark(weirtest.Second(59))
	out.ExpectTuples()
	in.Watermark(weirtest.Second(70))
	out.Expect(weirtest.TupleAt(weirtest.Second(60), "pump stopped after 2"), weirtest.Watermark(weirtest.Second(70)))
}

func TestSilentSurvivesCrashes(t *testing.T) {
	weirtest.CheckCrashes(t, 5, func(h *weirtest.Harness) {
		in := weirtest.NewTimedInput[string](h, "in")
		out := weirtest.NewRecorder[string](h, "out")
		h.Start(func(p *weir.Pipeline) {
			alerts, _ := Silent(in.Stream(p))
			out.Record(alerts)
		})
		for i, device := range []string{"pump", "fan", "pump", "pump", "fan"} {
			in.SendAt(weirtest.Second(25*i), device)
			in.Watermark(weirtest.Second(25 * i))
		}
		h.Drain()
	})
}

// CountVisits gives each user's count of visits so far.
func CountVisits(users weir.Stream[string]) weir.Stream[string] {
	op := weir.NewOperator(users.Pipeline(), "visits").Named("visits")
	in, out := weir.NewInput(op, "in", users), weir.NewOutput[string](op, "out", weir.Free)
	counts := weir.NewKeyedState[string, int](op, "counts")
	var shards *weir.Sharded[string, string]
	shards = weir.ShardByKey(in, out, strings.ToLower, func(user, _ string) error {
		count, _ := counts.Get(user)
		counts.Set(user, count+1)
		shards.Submit(user, fmt.Sprint(user, " ", count+1))
		return nil
	})
	return out.Stream()
}

func ExampleShardByKey() {
	p := weir.New("visits", weir.WithShards(4))
	var counts []string
	weir.ToSlice(CountVisits(weir.FromSlice(p, []string{"ana", "bo", "Ana"})), &counts)
	_, err := p.Run(context.Background())
	fmt.Println(counts, err)
	// Output: [ana 1 bo 1 ana 2] <nil>
}
