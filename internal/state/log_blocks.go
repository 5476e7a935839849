package state

import "github.com/weir/weir/internal/fault"

// append keeps a failure for [Log.Save] to report: it is not the fault of the tuple at hand.
func (l *Log) append(encode Encode, dst []byte, slot Slot) (longer []byte) {
	if l.err != nil {
		return dst
	}
	longer = dst
	defer fault.Into(&l.err)
	longer, l.err = encode(dst, slot)
	return longer
}

func (l *Log) saveOwed() {
	if len(l.owed) == 0 {
		return
	}
	if l.Warm != nil {
		l.Warm(l.owed)
	}
	l.save(l.owed)
}

// save keeps a failure as append does.
func (l *Log) save(slots []Slot) {
	defer fault.Into(&l.err)
	for i := 0; i < len(slots) && l.err == nil; i++ {
		before := len(l.open)
		l.open, l.err = l.encode(l.open, slots[i])
		size, last := int64(len(l.open)-before), len(l.blocks)-1
		*l.marks.At(slots[i]) = mark{l.first + uint32(last), uint32(size)}
		l.blocks[last].live += size
		l.unchanged += size
		if len(l.open) >= l.blockBytes {
			l.closeBlock()
			l.open = l.emptyBlock()
		}
	}
}

func (l *Log) emptyBlock() []byte {
	if spare, found := l.spare.Get().(*[]byte); found {
		return (*spare)[:0]
	}
	return make([]byte, 0, l.blockBytes+l.blockBytes/8)
}

// Recycle takes back a block that is no longer needed. Any goroutine may call it.
func (l *Log) Recycle(block Block) {
	if cap(block.Data) == l.blockBytes+l.blockBytes/8 {
		l.spare.Put(&block.Data)
	}
}

func (l *Log) closeBlock() {
	if len(l.open) > 0 {
		l.closed = append(l.closed, Block{l.numberBlock(int64(len(l.open))), l.open})
		l.open = nil
	}
}

// numberBlock ends the open block.
func (l *Log) numberBlock(size int64) uint32 {
	last := len(l.blocks) - 1
	l.blocks[last].size = size
	l.blocks = append(l.blocks, blockUse{})
	return l.first + uint32(last)
}
