package actors

import (
	"fmt"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/mailbox"
	"github.com/weir/weir/punctuation"
)

// Inlet is the part of an input port that does not depend on its tuple type.
// The exported fields are set before [Start].
type Inlet struct {
	Name              string
	Control, Pausable bool
	OnMarker, OnFinal []func() error
	// Tuples counts what has been handled. Any goroutine may read it.
	Tuples atomic.Int64

	node         *Node
	typed        typedInlet
	links        []*link
	takesBatches bool
	fusable      bool
	// forwards lists the outputs that get the input's window markers without a handler.
	forwards []*sender
	arrived  func(mailbox.Parcel)
	ahead    func(handled unsafe.Pointer)
	prepare  func(mailbox.Parcel) mailbox.Parcel
	inletState
	inletHolder //nolint:unused // package state calls its promoted method
}

// receiver is an [Inlet] as its node drives it. [TypedInlet] embeds Inlet, so a
// method of that is compiled again for each tuple type, and one of receiver is not.
type receiver Inlet

type inletState struct {
	closed          bool
	pause           Pause
	tuples, markers int64
}

// Pause says what a paused input holds back.
type Pause uint8

// The ways to pause. The values are stored in checkpoints.
const (
	Flowing Pause = iota
	// PauseData stops at the next tuple or window marker.
	PauseData
	// PauseAll also holds watermarks and the final.
	PauseAll
)

// typedInlet is all of a port that is compiled again for each tuple type.
type typedInlet interface {
	// open returns a batch as a link's head, unless it is of another type.
	open(mailbox.Parcel) (_ head, ok bool)
	// convert makes a batch of the input's type from one of the link's output.
	convert(*link, mailbox.Parcel) (mailbox.Parcel, error)
	// handleTuples gives the link's next tuples, up to end, to the handler of tuples or spans.
	handleTuples(l *link, end int) error
	// callBatch gives them to the handler of batches, and sets the node's open batch.
	callBatch(l *link, end int) error
	tupleAt(*link) any
}

// link is one connection, as its consumer sees it.
type link struct {
	outlet      *sender
	inlet       *receiver
	convert     func(any) (any, error)
	closesCycle bool
	lane        *mailbox.Lane
	linkState
}

type linkState struct {
	merged int // the link's index in the node's merger, or -1
	// timeEnded says that its watermark is infinite, as it may be before it has ended.
	ended, timeEnded bool
	head
}

// head is the lane's first batch, in the inlet's type.
type head struct {
	batch mailbox.Parcel
	count int
	times []int64
	marks []mailbox.Mark
	// value and mark are the next of each to handle.
	value, mark int
}

func (l *link) String() string {
	from := l.outlet
	return fmt.Sprintf("%s.%s to %s.%s", from.node.Name, from.Name, l.inlet.node.Name, l.inlet.Name)
}

func (n *Node) addInlet(in *Inlet, name string, typed typedInlet) {
	in.Name, in.node, in.typed = name, n, typed
	*state.Held(in) = innerInlet{(*receiver)(in)}
	n.inlets = append(n.inlets, (*receiver)(in))
}

// Connect joins two ports. Where their tuple types differ, convert makes the
// input's from the output's.
func Connect(from *Outlet, to *Inlet, convert func(any) (any, error), closesCycle bool) {
	l := &link{outlet: (*sender)(from), inlet: (*receiver)(to), convert: convert, closesCycle: closesCycle}
	to.links = append(to.links, l)
	to.node.links = append(to.node.links, l)
}

// SetPause stops or resumes the input, from the next item on.
func (in *Inlet) SetPause(pause Pause) {
	if pause != Flowing && !in.Pausable {
		Raise(Fatal(fmt.Errorf("input %q was paused, but is not declared pausable", in.Name)))
	}
	if pause < in.pause {
		for _, l := range in.links {
			l.lane.SetPaused(false)
		}
	}
	in.pause = pause
}

// readsMarkers counts a pausable input in, as a marker there holds back the watermarks behind it.
func (in *receiver) readsMarkers() bool {
	return len(in.OnMarker) > 0 || in.Pausable || slices.ContainsFunc(in.forwards, func(out *sender) bool { return out.markersRead })
}

// Closed reports whether every connection of the input has ended.
func (in *Inlet) Closed() bool { return in.closed }

// Queued returns how many batches wait at the input, and how many its credits
// allow. Any goroutine may call it after [Start].
func (in *Inlet) Queued() (batches, credits int) {
	for _, l := range in.links {
		batches, credits = batches+l.lane.Len(), credits+l.lane.Credits
	}
	return batches, credits
}

// load makes the lane's first parcel the link's head.
func (in *receiver) load(l *link) (err error) {
	parcel := l.lane.Head()
	if l.convert != nil {
		if parcel, err = in.typed.convert(l, parcel); err != nil {
			return Fatal(fmt.Errorf("connection %v: %w", l, err))
		}
	}
	first, ok := in.typed.open(parcel)
	if !ok {
		return Fatal(fmt.Errorf("connection %v carries another Go type than its input takes", l))
	}
	l.head = first
	return nil
}

// consume works through the lane's head batch until it ends, the input pauses or credit runs out.
func (in *receiver) consume(l *link) (err error) {
	if l.batch == nil {
		err = in.load(l)
		if in.arrived != nil && err == nil {
			in.arrived(l.batch)
		}
	}
	for n := in.node; err == nil; {
		end := l.count
		if l.mark < len(l.marks) {
			end = l.marks[l.mark].At
		}
		switch {
		case l.value == end && l.mark == len(l.marks):
			if l.convert != nil {
				l.batch.Release()
			}
			l.head = head{}
			l.lane.Pop()
			n.tree.noteHandled(end)
			return nil
		case n.yield:
			return nil
		case in.pause != Flowing && !n.retrying() &&
			(in.pause == PauseAll || l.value < end || l.marks[l.mark].Kind == punctuation.Window):
			l.lane.SetPaused(true)
			return nil
		case in.takesBatches || l.mark < len(l.marks) && in.runsThroughMarks():
			err = in.handleBatch(l)
		case l.value == end:
			err = n.takeMark(l)
		default:
			end = min(end, l.value+n.spanLimit())
			if in.beginTuples(l) {
				err = in.typed.handleTuples(l, end)
			}
		}
	}
	return err
}

// beginTuples starts a step on the link's next tuple. It reports false, and passes over the tuple, if that has been given up.
func (in *receiver) beginTuples(l *link) bool {
	n := in.node
	if l.merged >= 0 {
		n.merger.Wake(l.merged)
	}
	if len(l.times) > 0 {
		n.time = l.times[l.value]
	}
	if !n.begin(l, false) {
		in.advance(l, l.value+1)
		return false
	}
	return true
}

func (in *receiver) advance(l *link, to int) {
	in.tuples += int64(to - l.value)
	l.value = to
}

// timesUpTo returns the event times of the link's next tuples, or nil if they have none.
func (l *link) timesUpTo(end int) []int64 {
	if len(l.times) == 0 {
		return nil
	}
	return l.times[l.value:end:end]
}
