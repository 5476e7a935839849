package live

import (
	"slices"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/graph"
)

const (
	rateSpan = 3 * time.Second
	// staleAfter is how long a count may stand still, while there is work, before it says nothing of the rate.
	staleAfter = 1500 * time.Millisecond
	// unknownRate is that of an operator which is in the middle of a long batch.
	unknownRate = -1
)

// gauge follows a count that rises a batch at a time.
type gauge struct {
	readings []reading
	changed  time.Time
}

type reading struct {
	at    time.Time
	count int64
}

// observe takes no reading of a count that stands still during work, so a batch is spread over the time that it took.
func (g *gauge) observe(now time.Time, count int64, working bool) {
	// Counts fall when the pipeline is reset to a checkpoint.
	if len(g.readings) == 0 || count < g.count() {
		*g = gauge{readings: []reading{{now, count}}, changed: now}
		return
	}
	if count != g.count() {
		g.changed = now
	} else if working {
		return
	}
	g.readings = append(g.readings, reading{now, count})
	for len(g.readings) > 2 && now.Sub(g.readings[1].at) >= rateSpan {
		g.readings = g.readings[1:]
	}
}

func (g *gauge) count() int64 { return g.readings[len(g.readings)-1].count }

func (g *gauge) rate(now time.Time) float64 {
	n := len(g.readings)
	first, last, gap := g.readings[0], g.readings[n-1], g.readings[n-1].at.Sub(g.readings[max(n-2, 0)].at)
	if !last.at.After(first.at) || now.Sub(last.at) > max(staleAfter, 2*gap) {
		return unknownRate
	}
	return float64(last.count-first.count) / last.at.Sub(first.at).Seconds()
}

// activity is what successive reports show of an operator.
type activity struct {
	weir.OperatorReport
	// held says that it waits for room on an output.
	held bool
	// moved is when its counts last changed, and watermarkMoved when its watermark did.
	moved, watermarkMoved time.Time
	// occupiedSince is since when it has had work and room for the results at every look, or zero.
	// waitedUntil is the last look at which it was held.
	occupiedSince, waitedUntil time.Time
}

// meter turns successive reports into rates and durations. Its times are real ones, whatever the pipeline's clock.
type meter struct {
	*outline
	began, now time.Time
	report     weir.Report
	activities map[*graph.Operator]*activity
	gauges     map[*graph.Port]*gauge
	queues     map[*graph.Input]weir.InputReport
	// paces caches [meter.pace] until the next report.
	paces map[*graph.Operator]pace
}

func newMeter(o *outline, now time.Time) *meter {
	m := &meter{outline: o, began: now, activities: map[*graph.Operator]*activity{}, gauges: map[*graph.Port]*gauge{}, queues: map[*graph.Input]weir.InputReport{}}
	for _, op := range o.Operators {
		m.activities[op] = &activity{moved: now, watermarkMoved: now}
	}
	return m
}

func (m *meter) observe(now time.Time, report weir.Report) {
	m.now, m.report, m.paces = now, report, map[*graph.Operator]pace{}
	for i, op := range m.Operators {
		a, r := m.activities[op], report.Operators[i]
		if !r.Watermark.Equal(a.Watermark) {
			a.watermarkMoved = now
		}
		a.OperatorReport, a.held = r, !r.Finished && op.Node.Mailbox().OutOfCredit()
		if a.held {
			a.waitedUntil = now
		}
		for j, in := range op.Inputs {
			m.queues[in] = r.Inputs[j]
			m.read(&in.Port, r.Inputs[j].Tuples, r.Inputs[j].Queued > 0)
		}
		for j, out := range op.Outputs {
			m.read(&out.Port, r.Outputs[j].Tuples, a.held)
		}
	}
	m.followByteStreams()
	for _, op := range m.Operators {
		switch a := m.activities[op]; {
		case a.held || !m.hasWork(op):
			a.occupiedSince = time.Time{}
		case a.occupiedSince.IsZero():
			a.occupiedSince = now
		}
	}
}

func (m *meter) read(port *graph.Port, count int64, working bool) {
	g := m.gauges[port]
	if g == nil {
		g = new(gauge)
		m.gauges[port] = g
	}
	g.observe(m.now, count, working)
	if g.changed.Equal(m.now) {
		m.activities[port.Op].moved = m.now
	}
}

func (m *meter) hasWork(op *graph.Operator) bool {
	queued := slices.ContainsFunc(op.Inputs, func(in *graph.Input) bool { return m.queues[in].Queued > 0 })
	return !m.activities[op].Finished && (queued || m.inputHasEnded(op))
}

func (m *meter) inputHasEnded(op *graph.Operator) bool {
	for _, in := range op.Inputs {
		for _, c := range m.feeding[in] {
			if !m.activities[c.From.Op].Finished {
				return false
			}
		}
	}
	return len(op.Inputs) > 0
}

func (m *meter) isFull(in *graph.Input) bool {
	queue := m.queues[in]
	// A producer that has been held back is released when the queue is half empty.
	return queue.Queued > 0 && 2*queue.Queued*len(m.feeding[in]) >= queue.Credits
}

// pace is the share of all that an operator has done which its consumers take in a second.
type pace struct {
	share     float64
	estimated bool
}

// pace stands in for the rates of an operator that has run ahead. Its own counts
// stand still for minutes, while its rows are taken steadily from the queues after it.
func (m *meter) pace(op *graph.Operator) pace {
	p, known := m.paces[op]
	if a := m.activities[op]; known || !a.held && !a.Finished || m.now.Sub(a.moved) < lookEvery {
		return p
	}
	longest := -1
	for _, c := range m.leaving[op] {
		queued := m.queues[c.To].Queued
		if c.ClosesCycle || c.To.Inlet.Control || queued <= longest || queued == 0 && !m.pace(c.To.Op).estimated {
			continue
		}
		var sent int64
		for _, feed := range m.feeding[c.To] {
			sent += m.gauges[&feed.From.Port].count()
		}
		if sent > 0 {
			p, longest = pace{m.rate(&c.To.Port) / float64(sent), true}, queued
		}
	}
	m.paces[op] = p
	return p
}

// rate returns the rows a second at a port, or unknownRate.
func (m *meter) rate(port *graph.Port) float64 {
	switch p := m.pace(port.Op); {
	case !p.estimated:
		return m.gauges[port].rate(m.now)
	case p.share < 0:
		return unknownRate
	default:
		return p.share * float64(m.gauges[port].count())
	}
}

// total adds up some ports. The rate is unknown if one's is, and nothing passes the others.
func (m *meter) total(ports []*graph.Port) (count int64, rate float64) {
	unknown := false
	for _, port := range ports {
		r := m.rate(port)
		count, rate, unknown = count+m.gauges[port].count(), rate+max(r, 0), unknown || r < 0
	}
	if unknown && rate == 0 {
		return count, unknownRate
	}
	return count, rate
}

// rowPorts returns the ports by which a card's rows come and go.
func (o *outline) rowPorts(c *card) (in, out []*graph.Port) {
	for _, input := range c.inputs {
		if !o.steers(input) {
			in = append(in, &input.Port)
		}
	}
	for _, output := range c.outputs {
		if o.setsAside(output) == "" {
			out = append(out, &output.Port)
		}
	}
	return in, out
}
