package actors

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weir/weir/punctuation"
)

// ErrOverBudget says that a pipeline's state has outgrown its budget.
var ErrOverBudget = errors.New("state budget exceeded")

// Stats are a node's figures. Any goroutine may read them at any time. The
// node updates them once per batch, so they cost nothing per tuple.
type Stats struct {
	Failed, Restarts, Partitions atomic.Int64
	Keys, Panes, Bytes           atomic.Int64
	// OnDisk is the share of Bytes that has moved to disk.
	OnDisk    atomic.Int64
	Watermark atomic.Int64
	Finished  atomic.Bool
	// Counters are saved in checkpoints. The map does not change after [Start].
	Counters map[string]*atomic.Int64
	// Split names the split that holds back a watermark which this node generates.
	Split atomic.Pointer[string]
	// Outage is why the node cannot reach its outside system, if it cannot.
	Outage atomic.Pointer[error]

	laggard atomic.Pointer[Node]
	working atomic.Bool // in a message, or in Close
	alive   atomic.Bool
	tasks   atomic.Int64 // goroutines started by Go
}

func (s *Stats) rewind() {
	for _, figure := range []*atomic.Int64{&s.Failed, &s.Partitions, &s.Keys, &s.Panes, &s.Bytes, &s.OnDisk} {
		figure.Store(0)
	}
	for _, counter := range s.Counters {
		counter.Store(0)
	}
	s.Finished.Store(false)
}

func (n *Node) publish() {
	for _, in := range n.inlets {
		in.Tuples.Store(in.tuples)
	}
	if n.Timed {
		watermark := n.merger.Watermark()
		if n.ManualWatermark && len(n.outlets) > 0 {
			watermark = n.outlets[0].watermark
		}
		n.Stats.Watermark.Store(watermark)
	}
	var laggard *Node
	if index := n.merger.Laggard(); index >= 0 {
		for _, l := range n.links {
			if l.merged == index {
				laggard = l.outlet.node
			}
		}
	}
	// Where event time starts, no input has a watermark, so the node waits for any that is open.
	for _, l := range n.links {
		if laggard == nil && n.Timed && !l.ended && !l.outlet.Timed && !l.lane.Control && !l.lane.ClosesCycle {
			laggard = l.outlet.node
		}
	}
	if n.Stats.laggard.Load() != laggard {
		n.Stats.laggard.Store(laggard)
	}
}

// WaitingFor names the source, and its split if it has several, that holds the
// node's watermark back. It is empty if none does. Any goroutine may call it.
func (n *Node) WaitingFor() string {
	if !n.Timed || n.Stats.Watermark.Load() == punctuation.EndOfTime {
		return ""
	}
	origin, split := n, n.Stats.Split.Load()
	for next := n.Stats.laggard.Load(); next != nil; next = origin.Stats.laggard.Load() {
		origin = next
		if origin.Stats.Split.Load() != nil {
			split = origin.Stats.Split.Load()
		}
	}
	if slices.ContainsFunc(origin.producers(), func(from *sender) bool { return from.Timed }) {
		return "" // all its inputs are silent
	}
	origin = origin.soleSource()
	if split != nil {
		return fmt.Sprintf("%s (%s)", origin.Name, *split)
	}
	return origin.Name
}

// producers returns the ports that feed the node, but for control and feedback.
func (n *Node) producers() (ports []*sender) {
	for _, l := range n.links {
		if !l.inlet.Control && !l.closesCycle {
			ports = append(ports, l.outlet)
		}
	}
	return ports
}

// soleSource returns the source from which a single chain leads to the node, or else the node.
func (n *Node) soleSource() *Node {
	for at := n; ; {
		switch ports := at.producers(); len(ports) {
		case 0:
			return at
		case 1:
			at = ports[0].node
		default:
			return n
		}
	}
}

// partitionBytes is the memory of a partition actor, with Proto.Actor's records of it.
const partitionBytes = 1200

// SetStateSize records how much the node holds besides its partition actors, which
// are added. It fails if that takes the pipeline past its budget.
func (n *Node) SetStateSize(keys, panes, bytes int64) error {
	bytes += partitionBytes * max(n.Stats.Partitions.Load()-1, 0) // the pooled one is no part of the state
	n.Stats.Keys.Store(keys)
	n.Stats.Panes.Store(panes)
	n.Stats.Bytes.Store(bytes + n.Stats.OnDisk.Load())
	if n.tree == nil || n.tree.config.StateBudget == 0 {
		return nil
	}
	total, largest := int64(0), n
	for _, other := range n.tree.nodes {
		total += other.Stats.Bytes.Load()
		if other.Stats.Bytes.Load() > largest.Stats.Bytes.Load() {
			largest = other
		}
	}
	if total <= n.tree.config.StateBudget {
		return nil
	}
	cause := ""
	if input := largest.WaitingFor(); input != "" {
		cause = "; its watermark is held back by " + input
	}
	return Fatal(fmt.Errorf("%w: about %d bytes are held and %d allowed; operator %q holds the most, with %d keys in %d panes%s",
		ErrOverBudget, total, n.tree.config.StateBudget, largest.Name, largest.Stats.Keys.Load(), largest.Stats.Panes.Load(), cause))
}

// SetOutage records why the node cannot reach its outside system, or with nil
// that it can again. Any goroutine may call it.
func (n *Node) SetOutage(cause error) { n.outages.Set(cause) }

// ReachableSince returns when the node's last outage ended; during one, now.
func (n *Node) ReachableSince() time.Time { return n.outages.ReachableSince() }
