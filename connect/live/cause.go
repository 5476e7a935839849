package live

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/durations"
	"github.com/weir/weir/internal/graph"
	"github.com/weir/weir/internal/source"
)

const (
	// slowAfter is how long rows must have waited for an operator, and quietAfter how long an input must have had none.
	slowAfter  = 2 * time.Second
	quietAfter = 5 * time.Second
	// noticeableBackoff is the shortest wait before a restart that is worth a word.
	noticeableBackoff = 100 * time.Millisecond
	maxInputsNamed    = 3
)

// cause is the one reason for which a pipeline is slow or silent.
type cause struct {
	// Kind is a word or two, which the culprit's card shows.
	Kind string `json:"kind"`
	// Card is empty if no operator is at fault.
	Card     string `json:"card"`
	Headline string `json:"headline"`
	Detail   string `json:"detail"`
	// Severe says that something has failed.
	Severe bool `json:"severe"`
}

// cause returns nil if all is well. Each kind would explain the signs of those after it.
func (m *meter) cause() *cause {
	for _, find := range []func() *cause{m.outage, m.restarting, m.bottleneck, m.missingLag, m.quietInput} {
		if c := find(); c != nil {
			return c
		}
	}
	return nil
}

func (m *meter) blame(op *graph.Operator, kind, headline, detail string) *cause {
	return &cause{Kind: kind, Card: m.nameOf(op), Headline: m.nameOf(op) + " " + headline, Detail: detail}
}

func (m *meter) since(t time.Time) string {
	return durations.Format(m.now.Sub(t).Truncate(time.Second))
}

func (m *meter) outage() (first *cause) {
	if outage := m.report.Checkpoints.Outage; outage != "" {
		first = &cause{Kind: "outage", Headline: "The checkpoint store cannot be reached", Detail: clip(outage)}
	}
	for _, op := range m.Operators {
		switch outage := clip(m.activities[op].Outage); {
		case outage == "":
		case first == nil:
			first = m.blame(op, "outage", "cannot reach its outside system, and keeps trying", outage)
		default:
			first.Detail += fmt.Sprintf("\nNor can %s reach its own: %s", m.nameOf(op), outage)
		}
	}
	if first != nil {
		first.Severe = true
	}
	return first
}

func (m *meter) restarting() *cause {
	for _, op := range m.Operators {
		for _, restart := range slices.Backward(m.report.Restarts) {
			if restart.Operator != op.Node.Name {
				continue
			}
			policy := op.Node.Policy
			backoff := policy.Delay(restart.Attempt)
			if restart.Attempt == 0 || policy.GivesUp(restart.Attempt) || backoff < noticeableBackoff || m.report.At.After(restart.At.Add(backoff)) {
				break
			}
			reason, _ := m.dialect.Reason(restart.Err)
			c := m.blame(op, "restarting", "is restarting", fmt.Sprintf("Attempt %d failed, and the next comes %s after it: %s", restart.Attempt, durations.Format(backoff), clip(reason)))
			c.Severe = true
			return c
		}
	}
	return nil
}

func (m *meter) isOccupied(op *graph.Operator) bool {
	since := m.activities[op].occupiedSince
	return !since.IsZero() && m.now.Sub(since) >= slowAfter
}

func (m *meter) isStalled(op *graph.Operator) bool {
	return m.now.Sub(m.activities[op].moved) >= slowAfter
}

// isBehind tells an operator that cannot keep up from one that merely had a batch in hand at each look.
func (m *meter) isBehind(op *graph.Operator) bool {
	return m.isOccupied(op) && (m.isStalled(op) || m.inputHasEnded(op) ||
		slices.ContainsFunc(op.Inputs, func(in *graph.Input) bool { return m.isFull(in) || in.Inlet.Pausable && m.queues[in].Queued > 0 }))
}

// bottleneck goes as far downstream as rows wait: a gate, for one, only passes on the pace of what follows it.
func (m *meter) bottleneck() *cause {
	var culprit *graph.Operator
	for _, op := range m.Operators {
		if m.isBehind(op) && (culprit == nil || m.awaitedInput(culprit) != nil && m.awaitedInput(op) == nil) {
			culprit = op
		}
	}
	if culprit == nil {
		return nil
	}
	for _, op := range m.downstream(culprit) {
		if m.isBehind(op) && m.awaitedInput(op) == nil || m.isOccupied(op) && m.awaitedInput(culprit) != nil {
			culprit = op
		}
	}
	return m.describeBottleneck(culprit)
}

// awaitedInput returns the input that an operator needs rows on before it takes those on another, or nil.
func (m *meter) awaitedInput(op *graph.Operator) *graph.Input {
	if !slices.ContainsFunc(op.Inputs, func(in *graph.Input) bool { return in.Inlet.Pausable && m.queues[in].Queued > 0 }) {
		return nil
	}
	for _, in := range op.Inputs {
		open := slices.ContainsFunc(m.feeding[in], func(c *graph.Connection) bool { return !m.activities[c.From.Op].Finished })
		if open && (in.Inlet.Control || m.queues[in].Queued == 0) { // a control input is served at once
			return in
		}
	}
	return nil
}

func (m *meter) describeBottleneck(op *graph.Operator) *cause {
	a, c, awaited := m.activities[op], m.cardOf[op], m.awaitedInput(op)
	var inputs []*graph.Port
	for _, in := range op.Inputs {
		if !in.Inlet.Control {
			inputs = append(inputs, &in.Port)
		}
	}
	_, rate := m.total(inputs)
	progress, stalled := fmt.Sprintf("It takes %s rows a second", roughly(rate)), rate <= 0
	if stalled {
		progress = "It has finished no batch of rows for " + m.since(a.moved)
	}
	progress += ", and what comes before it waits."
	switch {
	case awaited != nil:
		return m.blame(op, "waiting", fmt.Sprintf("waits for rows on its input %q", m.portName(&awaited.Port)),
			fmt.Sprintf("They would come from %s. %s", m.nameOf(m.feeding[awaited][0].From.Op), progress))
	case op.Node.Kind == "throttle":
		return m.blame(op, "sets the pace", "is a throttle, and sets the pace", progress)
	case c == nil || !m.isSink(c):
		return m.blame(op, "slow", "is the slowest operator", progress)
	case stalled:
		return m.blame(op, "blocked", "is blocked", progress+m.aboutTarget(c))
	default:
		return m.blame(op, "slow", "is a slow sink", progress+m.aboutTarget(c))
	}
}

func (m *meter) aboutTarget(c *card) string {
	if target := m.dialect.Target(c.name); target != "" {
		return fmt.Sprintf(" It writes to %s, which is slow or is not being read.", target)
	}
	return " What it writes to is slow, or takes nothing."
}

// missingLag is no fault where the input ends by itself, as the results then come at the end.
func (m *meter) missingLag() *cause {
	endless := slices.ContainsFunc(m.Operators, func(op *graph.Operator) bool { return len(op.Inputs) == 0 && !op.Node.NeverWaits })
	if !endless || m.dialect.Finite() || m.now.Sub(m.began) < slowAfter {
		return nil
	}
	for _, op := range m.Operators {
		a := m.activities[op]
		if op.Node.Kind != "eventTime" || op.Lag != math.MaxInt64 || a.Finished || a.In() == 0 ||
			!slices.ContainsFunc(m.downstream(op), func(next *graph.Operator) bool { return m.activities[next].StateBytes > 0 }) {
			continue
		}
		if m.nameOf(op) != op.Node.Name {
			return m.blame(op, "waits for the end", "gives its results when the input ends", "It has one window, for all of the input.")
		}
		return m.blame(op, "no lag", "has no lag, so no window closes until the input ends",
			"The lag says how long to wait for rows that are out of order. "+m.dialect.AdviseLag(m.nameOf(op)))
	}
	return nil
}

// quietInput names a source that has nothing to read, if that stops the windows or nothing else is read either.
func (m *meter) quietInput() *cause {
	var quiet []*graph.Operator
	othersRead := false
	for _, op := range m.Operators {
		switch a := m.activities[op]; {
		case len(op.Inputs) > 0 || a.Finished:
		case m.now.Sub(a.moved) >= quietAfter && m.now.Sub(a.waitedUntil) >= quietAfter:
			quiet = append(quiet, op)
		default:
			othersRead = true
		}
	}
	holder, split, stopped := m.watermarkHolder()
	const consequence = "Open windows close only when a later time arrives from it."
	switch {
	case slices.Contains(quiet, holder):
		return m.describeQuiet(holder, split, " "+consequence)
	case split != "" && m.now.Sub(stopped) >= quietAfter && m.now.Sub(m.activities[holder].waitedUntil) >= quietAfter:
		return m.blame(holder, "quiet", "has an input that is quiet", fmt.Sprintf("No later time has come from %s for %s. %s", split, m.since(stopped), consequence))
	case len(quiet) > 0 && !othersRead:
		return m.describeQuiet(quiet[0], "", "")
	}
	return nil
}

func (m *meter) describeQuiet(op *graph.Operator, input, consequence string) *cause {
	switch names := source.SplitNames(op); {
	case input != "":
	case len(names) > maxInputsNamed:
		input = fmt.Sprintf("%s and %d more", strings.Join(names[:maxInputsNamed], ", "), len(names)-maxInputsNamed)
	case len(names) > 0:
		input = strings.Join(names, ", ")
	default:
		input = m.nameOf(op)
	}
	return m.blame(op, "quiet", "has nothing to read", fmt.Sprintf("No row has come from %s for %s.%s", input, m.since(m.activities[op].moved), consequence))
}

// furthestBehind returns the operator whose watermark is least or has yet to come, or nil. Sinks close no windows, and so do not count.
func (m *meter) furthestBehind() (behind *activity) {
	for _, op := range m.Operators {
		sends := slices.ContainsFunc(op.Outputs, func(out *graph.Output) bool { return !out.Outlet.Errors })
		if a := m.activities[op]; sends && !a.EndOfTime && (a.WaitingFor != "" || !a.Watermark.IsZero()) && (behind == nil || !a.Watermark.After(behind.Watermark)) {
			behind = a
		}
	}
	return behind
}

// watermarkHolder returns the source, or nil, that the least watermark waits for, and when that last moved.
func (m *meter) watermarkHolder() (holder *graph.Operator, split string, stopped time.Time) {
	behind := m.furthestBehind()
	if behind == nil {
		return nil, "", stopped
	}
	for _, op := range m.Operators {
		if behind.WaitingFor == op.Node.Name {
			return op, "", behind.watermarkMoved
		}
		if rest, found := strings.CutPrefix(behind.WaitingFor, op.Node.Name+" ("); found {
			holder, split = op, strings.TrimSuffix(rest, ")")
		}
	}
	return holder, split, behind.watermarkMoved
}
