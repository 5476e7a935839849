package live

import (
	"math"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/actors"
	"github.com/weir/weir/internal/durations"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/graph"
	"github.com/weir/weir/internal/pagelink"
	"github.com/weir/weir/punctuation"
)

const maxRowsShown = 5

// recorder is a pipeline's [graph.Watcher]. It keeps text only, so no tuple is read outside its operator.
type recorder struct {
	dialect func() pagelink.Dialect

	mu   sync.Mutex
	rows map[aside][]leftOutRow
	keys map[*graph.Operator]*keySample
	// count numbers the rows, to order those of several operators.
	count int64
}

// aside is an operator's latePort or errorsPort.
type aside struct {
	op   *graph.Operator
	port string
}

type leftOutRow struct {
	number int64
	Origin string `json:"origin"`
	Text   string `json:"text"`
	// Reason is for a row that failed. A late one has its time, the watermark, and the lag with which it would not have been behind that.
	Reason    string        `json:"reason,omitempty"`
	Time      time.Time     `json:"time,omitzero"`
	Watermark time.Time     `json:"watermark,omitzero"`
	Lag       spelledLength `json:"lag,omitzero"`
}

// spelledLength is a duration that is spelled only if it comes to be shown.
type spelledLength time.Duration

// MarshalText implements encoding.TextMarshaler. It rounds up, as a longer lag does as well.
func (d spelledLength) MarshalText() ([]byte, error) {
	exact := time.Duration(d)
	return []byte(durations.Format(max(exact, (exact + time.Millisecond - 1).Truncate(time.Millisecond)))), nil
}

func newRecorder(dialect func() pagelink.Dialect) *recorder {
	return &recorder{dialect: dialect, rows: map[aside][]leftOutRow{}, keys: map[*graph.Operator]*keySample{}}
}

// Failed implements [graph.Watcher].
func (r *recorder) Failed(op *graph.Operator, failure *actors.Failure) {
	row := r.describe(op, failure.Tuple)
	if unreadable, ok := failure.Detail.(weir.Unreadable); ok {
		row.Text = clip(unreadable.Text)
	}
	if row.Origin == "" {
		row.Origin = clip(failure.Place)
	}
	reason, _ := r.dialect().Reason(failure.Err)
	row.Reason = clip(reason)
	r.keep(aside{op, errorsPort}, row)
}

// Late implements [graph.Watcher].
func (r *recorder) Late(op *graph.Operator, tuple any, at, watermark int64) {
	row := r.describe(op, tuple)
	row.Time = time.Unix(0, at).UTC()
	if watermark > at && watermark != punctuation.EndOfTime {
		row.Watermark = time.Unix(0, watermark).UTC()
		if behind := row.Watermark.Sub(row.Time); behind < math.MaxInt64-op.Lag {
			row.Lag = spelledLength(op.Lag + behind)
		}
	}
	r.keep(aside{op, latePort}, row)
}

func (r *recorder) describe(op *graph.Operator, tuple any) (row leftOutRow) {
	// A display is no reason to fail a run.
	_ = fault.Guard(func() error {
		origin, text := r.dialect().Tuple(op.Node.Name, tuple)
		row.Origin, row.Text = clip(origin), clip(text)
		return nil
	})
	return row
}

func (r *recorder) keep(where aside, row leftOutRow) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.count++
	row.number = r.count
	rows := r.rows[where]
	r.rows[where] = append(slices.Delete(rows, 0, max(len(rows)+1-maxRowsShown, 0)), row)
}

// latest returns the last rows that a card set aside on a port, newest first.
func (r *recorder) latest(c *card, port string) (rows []leftOutRow) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, op := range c.operators {
		rows = append(rows, r.rows[aside{op, port}]...)
	}
	slices.SortFunc(rows, func(a, b leftOutRow) int { return int(b.number - a.number) })
	return rows[:min(len(rows), maxRowsShown)]
}

// Keys implements [graph.Watcher].
func (r *recorder) Keys(op *graph.Operator, tuples int, keyAt func(int) any) {
	r.mu.Lock()
	sample := r.keys[op]
	if sample == nil {
		sample = newKeySample()
		r.keys[op] = sample
	}
	r.mu.Unlock()
	// A tuple whose key function panics fails in the operator, by and by.
	_ = fault.Guard(func() error {
		sample.take(time.Now(), tuples, func(i int) string { return pagelink.Text(keyAt(i)) })
		return nil
	})
}

// hottest returns the busiest keys of the first of a card's operators that has any.
func (r *recorder) hottest(c *card) []hotKey {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, op := range c.operators {
		if sample := r.keys[op]; sample != nil {
			return sample.hottest()
		}
	}
	return nil
}
