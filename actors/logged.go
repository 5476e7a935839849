package actors

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/supervisor"
)

// logMark starts a part that is a header, the newest entries, and then the older ones. It is the msgpack string "log".
const logMark = "\xa3log"

// cutPart is a [state.Logged] whose entries have yet to be saved.
type cutPart struct {
	node   *Node
	index  int // among the node's parts
	header []byte
	logs   []*state.Log
	cuts   []state.Cut
}

func (n *Node) cut(index int) (part cutPart, err error) {
	part = cutPart{node: n, index: index}
	part.header, part.logs, err = n.Parts[index].logged().Cut()
	for _, log := range part.logs {
		part.cuts = append(part.cuts, log.Cut())
	}
	return part, err
}

// saveEntries completes a part of the manifest, while the stream runs.
func (l *launch) saveEntries(manifest *supervisor.Manifest, operator int, part cutPart) error {
	chains := make([]*chain, len(part.logs))
	for i, log := range part.logs {
		chains[i] = l.segments.chainOf(log, part.cuts[i].First)
	}
	// Each of these holds up to a segment in memory, besides the blocks that are being encoded and written.
	const savedTogether = 4
	for from := 0; from < len(chains); from += savedTogether {
		if err := l.saveLogs(part, chains[from:min(from+savedTogether, len(chains))], part.cuts[from:]); err != nil {
			return err
		}
	}
	var newest []byte
	for _, c := range chains {
		for _, s := range c.segments {
			s.Operator, s.Part = operator, part.index
			manifest.Extents = append(manifest.Extents, s.Extent)
		}
		newest = c.appendTail(newest)
		if l.segments.store == nil {
			*c = chain{log: c.log} // the next checkpoint needs none of it
		}
	}
	data, err := codec.AppendBytes([]byte(logMark), part.header, newest)
	manifest.Operators[operator].Parts[part.index].Data = data
	return err
}

func (l *launch) saveLogs(part cutPart, chains []*chain, cuts []state.Cut) error {
	for i, c := range chains {
		for block, err := range cuts[i].Blocks {
			if err == nil {
				err = l.segments.add(l.ctx, c, block)
			}
			if err != nil {
				return err
			}
		}
	}
	saved := part.node.saveSome(chains, l.segments.sizes.Segment/2)
	for len(chains) > 0 {
		var some savedSome
		select {
		case some = <-saved:
		case <-l.ctx.Done():
			return context.Cause(l.ctx)
		}
		if some.err != nil {
			l.end(part.node.cannotSave(fmt.Errorf("%s: %w", part.node.Parts[part.index].Name, some.err)))
			return some.err
		}
		chains = nil
		for _, step := range some.steps {
			if !step.done {
				chains = append(chains, step.chain)
			}
		}
		// The operator encodes on while this writes. Its source then waits, and leaves a core to the writing.
		if len(chains) > 0 {
			saved = part.node.saveSome(chains, l.segments.sizes.Segment/2)
		}
		for _, step := range some.steps {
			if err := l.segments.addStep(l.ctx, step); err != nil {
				return err
			}
		}
	}
	return nil
}

// savedSome is what an operator has encoded in one turn.
type savedSome struct {
	steps []saveStep
	err   error
}

type saveStep struct {
	chain  *chain
	blocks []state.Block
	done   bool
}

// saveSome encodes so many bytes of each log, unless that takes over a few milliseconds. It goes on for as long as it has had to wait,
// so that slow handlers do not draw a checkpoint out. The logs are those of different shards, which are idle meanwhile, so each gets a goroutine.
func (n *Node) saveSome(chains []*chain, enough int) <-chan savedSome {
	const turn, mostBlocks = 4 * time.Millisecond, 256
	outcome, asked := make(chan savedSome, 1), time.Now()
	state.Held(n.box).RunSoon(func() {
		steps, began := make([]saveStep, len(chains)), time.Now()
		err := fault.Together(len(chains), func(i int) {
			step, size := &steps[i], 0
			step.chain = chains[i]
			for more := true; more; {
				size += step.save()
				took := time.Since(began)
				more = !step.done && len(step.blocks) < mostBlocks && (took < began.Sub(asked) || took < turn && size < enough)
			}
		})
		outcome <- savedSome{steps, err}
	})
	return outcome
}

// save adds a few blocks and returns their size.
func (s *saveStep) save() (size int) {
	blocks, done, err := s.chain.log.Save()
	if err != nil {
		fault.Raise(err)
	}
	s.blocks, s.done = append(s.blocks, blocks...), done
	for _, block := range blocks {
		size += len(block.Data)
	}
	return size
}

// load gives a part its saved data, and the rest of that from segments.
func (p *Part) load(data []byte, rest iter.Seq2[[]byte, error]) error {
	framed, isLog := bytes.CutPrefix(data, []byte(logMark))
	switch {
	case p.logged() == nil:
		return p.Restore(data)
	case !isLog:
		return p.logged().Restore(data)
	}
	var in codec.Input
	in.Reset(framed)
	header, newest := in.Bytes(), in.Bytes()
	if in.Err() != nil {
		return in.Err()
	}
	return state.Load(p.logged(), header, func(yield func([]byte, error) bool) {
		for older, err := range rest {
			if !yield(older, err) {
				return
			}
		}
		_ = yield(in.Rest(), nil) && yield(newest, nil)
	})
}

// extentReader returns the bytes that a part has in segments.
type extentReader func(operator, part int) iter.Seq2[[]byte, error]

// unreadable is a fault of the store or of the scratch space, and not of the pipeline.
type unreadable struct{ error }

func (e unreadable) Unwrap() error { return e.error }

func (t *Tree) extentReader(ctx context.Context, extents []supervisor.Extent) extentReader {
	store, _ := t.config.Store.(supervisor.SegmentStore) // no other has extents
	return func(operator, part int) iter.Seq2[[]byte, error] {
		return func(yield func([]byte, error) bool) {
			for _, e := range extents {
				if e.Operator != operator || e.Part != part {
					continue
				}
				data, err := e.Read(ctx, store)
				if err != nil {
					err = unreadable{err}
				}
				if !yield(data, err) {
					return
				}
			}
		}
	}
}

// openState gives each logged part what the launch offers.
func (l *launch) openState() (err error) {
	config := l.tree.config
	if config.StateMemory > 0 {
		if l.memory, err = state.OpenMemory(config.StateMemory, config.Scratch); err != nil {
			return err
		}
	}
	env := state.Env{Saves: config.Store != nil, Whole: l.segments.store == nil, BlockBytes: l.tree.traits.sizes.Block, Memory: l.memory}
	for _, n := range l.tree.nodes {
		env.OnDisk = &n.Stats.OnDisk
		for _, part := range n.Parts {
			if part.logged() != nil {
				part.logged().Open(env)
			}
		}
	}
	return nil
}

// relieve comes between two messages, so its failure is no step's and is not tried again.
func (n *Node) relieve() {
	if n.tree.config.StateMemory == 0 {
		return
	}
	n.endOn(fault.Guard(func() error {
		for _, part := range n.Parts {
			if part.logged() != nil {
				part.logged().Relieve()
			}
		}
		return nil
	}))
}

// endOn ends the run at once, unless err is nil.
func (n *Node) endOn(err error) {
	if err != nil {
		n.tree.current().end(n.tree.describe(&Failure{Operator: n.Name, Err: err}))
		n.box.Abort()
	}
}
