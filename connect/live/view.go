package live

import (
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/pagelink"
	"github.com/weir/weir/internal/state"
)

const maxRestartsShown = 50

// view is what the page's script polls. Durations are in nanoseconds.
type view struct {
	Status  pagelink.Status `json:"status"`
	Message string          `json:"message,omitempty"`
	Lookups bool            `json:"lookups"`
	Plots   []plotState     `json:"plots,omitempty"`
	// Run is nil until there is one.
	Run *runView `json:"run,omitempty"`
}

func (v view) over() bool { return v.Status != pagelink.Starting && v.Status != pagelink.Running }

type runView struct {
	// Began tells one run from the next at the same address.
	Began    time.Time     `json:"began"`
	Uptime   time.Duration `json:"uptime"`
	Pipeline string        `json:"pipeline"`
	Drawing  *drawing      `json:"drawing"`
	Notes    []weir.Note   `json:"notes,omitempty"`

	Cause     *cause         `json:"cause,omitempty"`
	Cards     []cardView     `json:"cards"`
	Wires     []wireView     `json:"wires,omitempty"`
	Watermark *watermarkView `json:"watermark,omitempty"`
	LeftOut   []leftOutView  `json:"leftOut,omitempty"`
	Restarts  []restartView  `json:"restarts,omitempty"`
	Store     *storeView     `json:"store,omitempty"`
}

type wireView struct {
	Flowing bool `json:"flowing"`
	Full    bool `json:"full"`
}

type watermarkView struct {
	At         time.Time     `json:"at,omitzero"`
	Delay      time.Duration `json:"delay"`
	WaitingFor string        `json:"waitingFor"`
}

// leftOutView is the late or the failed rows of a card.
type leftOutView struct {
	Card  string       `json:"card"`
	Late  bool         `json:"late"`
	Count int64        `json:"count"`
	Rows  []leftOutRow `json:"rows,omitempty"`
	// KeptIn lists where they go, and Advice says what to do if they go nowhere.
	KeptIn []string `json:"keptIn,omitempty"`
	Advice string   `json:"advice"`
	// Lag is one with which none would have been late.
	Lag spelledLength `json:"lag,omitzero"`
}

type restartView struct {
	At      time.Time `json:"at"`
	Card    string    `json:"card"`
	Place   string    `json:"place"`
	Attempt int       `json:"attempt"`
	Reset   bool      `json:"reset"`
	Reason  string    `json:"reason"`
}

type storeView struct {
	Age         time.Duration    `json:"age"`
	ResumedFrom uint64           `json:"resumedFrom"`
	Damaged     []string         `json:"damaged,omitempty"`
	Checkpoints []checkpointView `json:"checkpoints,omitempty"`
}

type checkpointView struct {
	ID      uint64        `json:"id"`
	At      time.Time     `json:"at"`
	Bytes   int           `json:"bytes"`
	Written int           `json:"written"`
	Took    time.Duration `json:"took"`
	Paused  time.Duration `json:"paused"`
}

func (p *Page) view() view {
	p.mu.Lock()
	w, plots, ending := p.watched, p.plots, p.ending
	p.mu.Unlock()
	v := view{Status: pagelink.Starting, Lookups: p.lookups.Load()}
	if w != nil {
		var own pagelink.Ending
		v.Run, own = w.view()
		v.Status = pagelink.Running
		if ending.Status == "" && state.Held(p).Dialect == nil {
			ending = own
		}
		for _, chart := range plots {
			drawn := chart.state()
			drawn.Title = w.outline.dialect.Title(drawn.Title)
			v.Plots = append(v.Plots, drawn)
		}
	}
	if ending.Status != "" {
		v.Status, v.Message = ending.Status, clip(ending.Message)
	}
	return v
}

func (w *watched) describe() *runView {
	m := w.meter
	v := &runView{Began: m.began, Uptime: m.now.Sub(m.began), Pipeline: m.report.Pipeline, Drawing: &w.drawing, Notes: w.notes, Cards: []cardView{}}
	if w.ending.Status == "" {
		v.Cause = m.cause()
	}
	restarts := m.restarts()
	v.Restarts = restarts.latest
	for _, c := range m.cards {
		described := m.describeCard(c, restarts)
		described.HotKeys = w.recorder.hottest(c)
		v.Cards = append(v.Cards, described)
		v.LeftOut = append(v.LeftOut, w.leftOut(c, latePort, described.Late)...)
		v.LeftOut = append(v.LeftOut, w.leftOut(c, errorsPort, described.Failed)...)
	}
	for _, wire := range m.drawnWires() {
		queued := m.queues[wire.to].Queued > 0
		v.Wires = append(v.Wires, wireView{
			Flowing: m.rate(&wire.from.Port) > 0 && (m.rate(&wire.to.Port) > 0 || !queued),
			Full:    v.Cause != nil && m.isFull(wire.to) && m.activities[wire.from.Op].held,
		})
	}
	if behind := m.furthestBehind(); behind != nil {
		v.Watermark = &watermarkView{behind.Watermark, behind.WatermarkDelay, behind.WaitingFor}
	}
	if c := m.report.Checkpoints; !c.At.IsZero() {
		v.Store = &storeView{Age: c.Age, ResumedFrom: c.ResumedFrom, Checkpoints: w.checkpoints}
		for _, damage := range c.Damaged {
			v.Store.Damaged = append(v.Store.Damaged, clip(fmt.Sprint(damage)))
		}
	}
	return v
}

func (w *watched) leftOut(c *card, port string, count int64) []leftOutView {
	if count == 0 {
		return nil
	}
	m := w.meter
	v := leftOutView{Card: c.name, Late: port == latePort, Count: count, Rows: w.recorder.latest(c, port), KeptIn: m.keepers(c, port)}
	for _, out := range c.outputs {
		if v.Late && m.setsAside(out) == latePort && m.gauges[&out.Port].count() > 0 {
			port = m.portName(&out.Port) // a join has one for each side
		}
	}
	v.Advice = m.dialect.AdviseKeeping(c.name, port)
	for _, op := range m.Operators {
		if lag := m.activities[op].SmallestLag; v.Late && lag > op.Lag && slices.ContainsFunc(m.downstream(op), c.has) {
			v.Lag = max(v.Lag, spelledLength(lag))
		}
	}
	return []leftOutView{v}
}

// restartList leaves out the restarts that only tried a bad row again.
type restartList struct {
	latest []restartView
	// listed counts the others by operator, and hasBadInput says whose own count is therefore too high.
	listed      map[string]int64
	hasBadInput map[string]bool
}

func (m *meter) restarts() restartList {
	list := restartList{listed: map[string]int64{}, hasBadInput: map[string]bool{}}
	names := map[string]string{}
	for _, op := range m.Operators {
		names[op.Node.Name] = m.nameOf(op)
	}
	for _, restart := range slices.Backward(m.report.Restarts) {
		reason, badInput := m.dialect.Reason(restart.Err)
		if badInput {
			list.hasBadInput[restart.Operator] = true
			continue
		}
		list.listed[restart.Operator]++
		if len(list.latest) < maxRestartsShown {
			name, found := names[restart.Operator]
			if !found {
				name = restart.Operator
			}
			list.latest = append(list.latest, restartView{restart.At, name, clip(restart.Place), restart.Attempt, restart.Reset, clip(reason)})
		}
	}
	return list
}
