package actors

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/internal/state"
	"github.com/weir/weir/supervisor"
)

const keptPrefix = "kept-"

// storeTraits is what a store says of itself, which its guard would hide.
type storeTraits struct {
	sizes     state.Sizes
	exclusive bool
}

// traitsOf lets a little of each log stay in the manifest, so that a small change writes one file.
func traitsOf(store supervisor.Store) storeTraits {
	_, exclusive := store.(state.Exclusive)
	if sized, ok := store.(state.Sized); ok {
		return storeTraits{sized.StateSizes(), exclusive}
	}
	return storeTraits{state.Sizes{Segment: 4 << 20, Inline: 32 << 10}, exclusive}
}

// segmentWriter writes one launch's segments, and deletes those that are no longer needed. Only the coordinator uses it.
type segmentWriter struct {
	// store is nil if it cannot keep segments. Logs then stay in the manifest.
	store supervisor.SegmentStore
	storeTraits
	// run keeps names apart from those of a writer that has been replaced, but does not know yet.
	run     string
	count   int
	written int
	buffer  []byte
	chains  map[*state.Log]*chain

	// stored has the segments that were there before the first save, and those written since. It is nil until listed.
	stored map[string]bool
	// named has the segments of each checkpoint, and kept those of the kept manifests.
	named map[uint64][]string
	kept  []string
}

// chain is where the blocks of one log are: in segments, and after those in memory.
type chain struct {
	// log never changes, so the operator may read it.
	log       *state.Log
	segments  []segment
	tail      []state.Block
	tailBytes int
}

type segment struct {
	supervisor.Extent
	blocks []blockSize // from Extent.From on
}

type blockSize struct {
	number uint32
	size   int
}

func newSegmentWriter(store supervisor.Store, traits storeTraits) *segmentWriter {
	segments, _ := store.(supervisor.SegmentStore)
	return &segmentWriter{store: segments, storeTraits: traits, run: strings.ToLower(rand.Text()[:10]), chains: map[*state.Log]*chain{}, named: map[uint64][]string{}}
}

// chainOf returns a log's chain without the blocks before first.
func (w *segmentWriter) chainOf(log *state.Log, first uint32) *chain {
	c := w.chains[log]
	if c == nil {
		c = &chain{log: log}
		w.chains[log] = c
	}
	for len(c.segments) > 0 && c.segments[0].blocks[0].number < first {
		oldest := &c.segments[0]
		oldest.From, oldest.blocks = oldest.From+oldest.blocks[0].size, oldest.blocks[1:]
		if len(oldest.blocks) == 0 {
			c.segments = c.segments[1:]
		}
	}
	for len(c.tail) > 0 && c.tail[0].Number < first {
		c.tailBytes -= len(c.tail[0].Data)
		c.tail[0], c.tail = state.Block{}, c.tail[1:]
	}
	return c
}

func (w *segmentWriter) add(ctx context.Context, c *chain, blocks ...state.Block) error {
	for _, block := range blocks {
		c.tail, c.tailBytes = append(c.tail, block), c.tailBytes+len(block.Data)
		if err := w.seal(ctx, c, w.sizes.Segment); err != nil {
			return err
		}
	}
	return nil
}

// addStep lets the last tail grow with the list of segments, since the manifest repeats both.
func (w *segmentWriter) addStep(ctx context.Context, step saveStep) error {
	if err := w.add(ctx, step.chain, step.blocks...); err != nil || !step.done {
		return err
	}
	return w.seal(ctx, step.chain, w.sizes.Inline+w.sizes.Inline*len(step.chain.segments)/512)
}

// seal writes the tail as a segment, if it has so many bytes.
func (w *segmentWriter) seal(ctx context.Context, c *chain, atLeast int) error {
	if w.store == nil || c.tailBytes < atLeast {
		return nil
	}
	w.count++
	w.buffer = c.appendTail(w.buffer[:0])
	sealed := segment{Extent: supervisor.Extent{
		Segment: fmt.Sprintf("%s-%d", w.run, w.count), Size: len(w.buffer), Sum: crc32.Checksum(w.buffer, crc32.MakeTable(crc32.Castagnoli)),
	}}
	for _, block := range c.tail {
		sealed.blocks = append(sealed.blocks, blockSize{block.Number, len(block.Data)})
		c.log.Recycle(block)
	}
	c.segments, c.tail, c.tailBytes = append(c.segments, sealed), nil, 0
	w.stored[sealed.Segment], w.written = true, w.written+sealed.Size
	return w.store.SaveSegment(ctx, sealed.Segment, w.buffer)
}

func (c *chain) appendTail(dst []byte) []byte {
	dst = slices.Grow(dst, c.tailBytes)
	for _, block := range c.tail {
		dst = append(dst, block.Data...)
	}
	return dst
}

// list must come before the first save. If that succeeds, no later owner of the store wrote what was listed.
func (w *segmentWriter) list(ctx context.Context) error {
	if w.store == nil || w.stored != nil {
		return nil
	}
	names, err := w.store.ListSegments(ctx)
	if err != nil {
		return err
	}
	stored := map[string]bool{}
	for _, name := range names {
		if !strings.HasPrefix(name, keptPrefix) {
			stored[name] = true
			continue
		}
		data, err := w.store.LoadSegment(ctx, name)
		if err != nil && !errors.Is(err, supervisor.ErrDamaged) {
			return err
		}
		w.kept = append(w.kept, segmentsIn(data)...)
	}
	w.stored = stored
	if w.exclusive {
		_ = w.sweep(ctx, 0, nil) // the one after the save tries again
	}
	return nil
}

// segmentsIn returns nothing for a damaged manifest, whose segments are of no use.
func segmentsIn(manifest []byte) (names []string) {
	if m, _ := supervisor.DecodeManifest(manifest); m != nil {
		for _, extent := range m.Extents {
			names = append(names, extent.Segment)
		}
	}
	return names
}

// sweep deletes the segments that no checkpoint names, now that one has been saved.
func (w *segmentWriter) sweep(ctx context.Context, id uint64, manifest []byte) error {
	if len(w.stored) == 0 {
		return nil
	}
	ids, err := w.store.List(ctx)
	if err != nil {
		return err
	}
	w.named[id] = segmentsIn(manifest)
	maps.DeleteFunc(w.named, func(old uint64, _ []string) bool { return old != id && !slices.Contains(ids, old) })
	for _, id := range ids {
		if _, known := w.named[id]; known {
			continue
		}
		data, err := w.store.LoadManifest(ctx, id)
		if err != nil && !errors.Is(err, supervisor.ErrDamaged) {
			return err
		}
		w.named[id] = segmentsIn(data)
	}
	unnamed := maps.Clone(w.stored)
	for _, name := range slices.Concat(append(slices.Collect(maps.Values(w.named)), w.kept)...) {
		delete(unnamed, name)
	}
	for name := range unnamed {
		if err := w.store.DeleteSegment(ctx, name); err != nil {
			return err
		}
		delete(w.stored, name)
	}
	return nil
}
