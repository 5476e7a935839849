package metrics

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/prometheus/common/expfmt"

	"github.com/weir/weir"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/supervisor"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

func start(t *testing.T, p *weir.Pipeline) *weir.Run {
	t.Helper()
	run, err := p.Start(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { <-run.Done() })
	return run
}

func TestFiguresOfARunningPipeline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		p := weir.New("p", weir.WithCheckpoints(supervisor.Memory(), 0))
		feed := weir.NewFeed[int](p)
		kept := ops.Filter(feed.Stream().Named("in"), func(n int) bool { return n >= 0 }).Named("keep")
		timed := weir.EventTime(kept, func(n int) time.Time { return began.Add(time.Duration(n) * time.Second) }).Named("time")
		counts, _ := ops.Aggregate(ops.KeyBy(timed, func(n int) int { return n % 2 }), window.Interval(10*time.Second), agg.Count[int]())
		sink := weir.ToFunc(counts.Named("count"), func(context.Context, ops.Result[int, int64]) error { return errors.New("refused") }).Named("out")
		weir.ToSlice(weir.Errors[ops.Result[int, int64]](sink), new([]weir.Failure[ops.Result[int, int64]]))
		run := start(t, p)
		for _, n := range []int{1, -1, 12, 3, 15} {
			if err := errors.Join(feed.Send(t.Context(), n), run.Checkpoint(t.Context())); err != nil {
				t.Fatal(err)
			}
		}
		time.Sleep(time.Until(began.Add(time.Minute)))

		collector := NewCollector(run)
		if problems, err := testutil.CollectAndLint(collector); err != nil || len(problems) > 0 {
			t.Errorf("lint: %v %v", problems, err)
		}
		var names []string
		for _, f := range families {
			names = append(names, "weir_"+f.name)
			if testutil.CollectAndCount(collector, "weir_"+f.name) == 0 {
				t.Errorf("no %s", f.name)
			}
		}
		text, err := testutil.CollectAndFormat(collector, expfmt.TypeTextPlain, names...)
		if err != nil {
			t.Fatal(err)
		}
		for _, line := range []string{
			`weir_tuples_in_total{operator="count",pipeline="p",port="in"} 4`,
			`weir_tuples_out_total{operator="count",pipeline="p",port="out"} 1`,
			`weir_tuples_dropped_total{operator="keep",pipeline="p",reason="filtered"} 1`,
			`weir_tuples_late_total{operator="count",pipeline="p"} 1`,
			`weir_tuples_failed_total{operator="out",pipeline="p"} 1`,
			`weir_restarts_total{operator="out",pipeline="p"} 3`,
			`weir_queue_capacity_batches{operator="count",pipeline="p",port="in"} 8`,
			`weir_watermark_delay_seconds{operator="count",pipeline="p"} 45`,
			`weir_watermark_timestamp_seconds{operator="count",pipeline="p"} 9.46684815e+08`,
			`weir_watermark_held_by{input="in",operator="count",pipeline="p"} 1`,
			`weir_state_keys{operator="count",pipeline="p"} 2`,
			`weir_checkpoints_total{pipeline="p"} 6`,
		} {
			if !strings.Contains(string(text), line+"\n") {
				t.Errorf("no %s", line)
			}
		}
		if t.Failed() {
			t.Log(string(text))
		}
	})
}

func TestAnyNamesInSeveralPipelines(t *testing.T) {
	registry := prometheus.NewPedanticRegistry()
	pipelines := []string{"", "a", "\xff", `"\xff"`}
	operators := []string{"<script>", `a"b\c{d}`, "größe", "\xff", "\xfe", `"\xff"`}
	for _, pipeline := range pipelines {
		p := weir.New(pipeline)
		for _, name := range operators {
			weir.FromSlice(p, []int{1}).Named(name)
		}
		if err := registry.Register(NewCollector(start(t, p))); err != nil {
			t.Fatal(err)
		}
	}
	if count, err := testutil.GatherAndCount(registry, "weir_restarts_total"); err != nil || count != len(pipelines)*len(operators) {
		t.Errorf("%d series, error %v", count, err)
	}
	if count, err := testutil.GatherAndCount(registry, "weir_watermark_delay_seconds", "weir_checkpoint_age_seconds"); err != nil || count != 0 {
		t.Errorf("%d series for what does not exist, error %v", count, err)
	}
}

func TestEveryMetricIsDocumented(t *testing.T) {
	docs, err := os.ReadFile("../../docs/monitoring.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range families {
		if !strings.Contains(string(docs), "`weir_"+f.name+"`") {
			t.Errorf("weir_%s is not in the docs", f.name)
		}
	}
}

// unreachableStore says that it is out of reach in each Save after the first, until it is mended.
type unreachableStore struct {
	supervisor.Store
	mended chan struct{}
}

func (s unreachableStore) Save(ctx context.Context, id uint64, data []byte) error {
	if id > 1 {
		weir.SetOutage(ctx, errors.New("no route"))
		<-s.mended
	}
	return s.Store.Save(ctx, id, data)
}

func TestAnOutageOfTheStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := unreachableStore{supervisor.Memory(), make(chan struct{})}
		p := weir.New("p", weir.WithCheckpoints(store, 0))
		weir.FromSlice(p, []int{1}).Named("in")
		collector := NewCollector(start(t, p))
		want := func(value string) {
			synctest.Wait()
			text, err := testutil.CollectAndFormat(collector, expfmt.TypeTextPlain, "weir_checkpoint_outage")
			if err != nil || !strings.HasSuffix(string(text), `{pipeline="p"} `+value+"\n") {
				t.Errorf("got %s, %v; want %s", text, err, value)
			}
		}
		want("1")
		close(store.mended)
		want("0")
	})
}
