package state

import "iter"

// A Cut is the start of a checkpoint of a [Log].
type Cut struct {
	// First is the number of the oldest block that the checkpoint needs.
	First uint32
	// Blocks come before those of [Log.Save]. Any goroutine may read them, once.
	Blocks iter.Seq2[Block, error]
}

// Cut starts a checkpoint. [Log.Save] must then be called until it is done.
func (l *Log) Cut() Cut {
	l.markTouched()
	l.dropBlocks()
	entries, size := l.departed.take(l.rewrite)
	number := l.first
	if size > 0 {
		number = l.numberBlock(size)
	}
	l.changed = changedEven + changedOdd - l.changed
	clear(l.touched)
	l.rewrite, l.cursor, l.changing, l.outdated = l.whole, 0, 0, 0
	return Cut{l.first, func(yield func(Block, error) bool) {
		for data, err := range entries {
			if !yield(Block{number, data}, err) {
				return
			}
		}
	}}
}

func (l *Log) liveBytes() int64 { return l.unchanged + l.changing + l.departed.spill.bytes() }

// dropBlocks gives up the oldest blocks until at most a sixth of the log is dead. To spread that
// work, it saves no more entries again than three times those that have died since the last cut.
func (l *Log) dropBlocks() {
	live, onDisk := l.liveBytes(), l.departed.spill.bytes()
	dead := l.departed.size - l.unchanged - onDisk
	for _, block := range l.blocks {
		dead += block.size
	}
	// Nothing says which blocks have the entries that are on disk, so those go all together.
	l.rewrite = l.rewrite || onDisk > 0 && 2*dead > live || l.departed.size > live
	for allowance := 3 * l.outdated; len(l.blocks) > 1; l.first, l.blocks = l.first+1, l.blocks[1:] {
		oldest := l.blocks[0]
		if !l.rewrite && (onDisk > 0 || oldest.live > 0 && (5*dead <= live || allowance <= 0)) {
			break
		}
		dead, allowance, l.unchanged = dead-(oldest.size-oldest.live), allowance-oldest.live, l.unchanged-oldest.live
	}
}

// Save encodes some of the entries that the last cut covers, in well under a millisecond
// unless they are large. It returns the blocks that have filled, which become the caller's.
func (l *Log) Save() (blocks []Block, done bool, err error) {
	const mostSlots, mostBlocks = 1 << 16, 2
	together := 1 + l.blockBytes/1024
	end := Slot(min(int(l.cursor)+mostSlots, l.marks.capacity))
	for filled := len(l.closed); l.cursor < end && len(l.closed) < filled+mostBlocks; {
		owed := l.owed[:0]
		for ; l.cursor < end && len(owed) < together; l.cursor++ {
			if l.owes(l.marks.At(l.cursor).place) {
				owed = append(owed, l.cursor)
			}
		}
		l.owed = owed
		l.saveOwed()
	}
	done = int(l.cursor) == l.marks.capacity
	if done {
		l.closeBlock()
	}
	blocks, l.closed = l.closed, nil
	return blocks, done, l.err
}

// departures holds, for the next cut, the entries and tombstones of slots that have been freed.
type departures struct {
	open   []byte
	closed [][]byte
	size   int64
	// length is that of open when size was counted.
	length int
	// spill, unless nil, takes the place of closed.
	spill *Spill
}

func (d *departures) held() int64 { return int64(len(d.closed))*blockBytes + int64(cap(d.open)) }

// depart takes the open departures with one more. If they outgrow the state, saving all of that is cheaper.
func (l *Log) depart(longer []byte) {
	d := &l.departed
	d.size, d.open, d.length = d.size+int64(len(longer)-d.length), longer, len(longer)
	if len(d.open) < l.blockBytes {
		return
	}
	switch {
	case d.size > 2*l.liveBytes():
		l.DeleteAll()
	case d.spill != nil:
		d.spill.journal(d.open)
	default:
		d.closed = append(d.closed, d.open)
	}
	d.open, d.length = nil, 0
}

func (d *departures) discard() {
	d.spill.dropJournal()
	*d = departures{spill: d.spill}
}

// take returns the departures, or in their place all that is on disk.
func (d *departures) take(all bool) (entries iter.Seq2[[]byte, error], size int64) {
	defer d.discard()
	if all {
		return d.spill.readAll(), d.spill.bytes()
	}
	inMemory, onDisk := append(d.closed, d.open), d.spill.readJournal()
	return func(yield func([]byte, error) bool) {
		for data, err := range onDisk {
			if !yield(data, err) {
				return
			}
		}
		for _, data := range inMemory {
			if len(data) > 0 && !yield(data, nil) {
				return
			}
		}
	}, d.size
}
