package state

import (
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weir/weir/internal/codec"
)

// loggedTable is a table of numbers with a log, and the blocks that a store would hold. A value of zero is a tombstone.
type loggedTable struct {
	*testing.T
	table  *Table[int64, int64]
	log    *Log
	blocks []Block
	// written counts the bytes of the last checkpoint.
	written int
}

func newLoggedTable(t *testing.T, blockBytes int) *loggedTable {
	l := &loggedTable{T: t, table: NewTable[int64, int64]()}
	l.log = Env{Saves: true, BlockBytes: blockBytes}.NewLog(func(dst []byte, slot Slot) ([]byte, error) {
		return codec.AppendInt(codec.AppendInt(dst, l.table.Key(slot)), *l.table.At(slot)), nil
	})
	return l
}

func (l *loggedTable) set(key, value int64) {
	slot, _ := l.table.Insert(key)
	if value == 0 {
		l.log.Delete(slot, func(dst []byte, _ Slot) ([]byte, error) { return codec.AppendInt(codec.AppendInt(dst, key), 0), nil })
		l.table.Remove(slot)
		return
	}
	l.log.Touch(slot)
	*l.table.At(slot) = value
}

// checkpoint calls meanwhile between the steps.
func (l *loggedTable) checkpoint(meanwhile func()) {
	cut := l.log.Cut()
	l.blocks = slices.DeleteFunc(l.blocks, func(b Block) bool { return b.Number < cut.First })
	kept := len(l.blocks)
	meanwhile()
	for block, err := range cut.Blocks {
		if err != nil {
			l.Fatal(err)
		}
		l.blocks = append(l.blocks, block)
	}
	for done := false; !done; meanwhile() {
		blocks, finished, err := l.log.Save()
		if err != nil {
			l.Fatal(err)
		}
		l.blocks, done = append(l.blocks, blocks...), finished
	}
	l.written = bytesOf(l.blocks[kept:])
}

func bytesOf(blocks []Block) (total int) {
	for _, block := range blocks {
		total += len(block.Data)
	}
	return total
}

func (l *loggedTable) replay() map[int64]int64 {
	saved := map[int64]int64{}
	var in codec.Input
	for _, block := range l.blocks {
		for in.Reset(block.Data); in.More(); {
			key := in.Int()
			saved[key] = in.Int()
		}
	}
	maps.DeleteFunc(saved, func(_, value int64) bool { return value == 0 })
	return saved
}

func TestLogSavesTheTableAsItWasAtTheCut(t *testing.T) {
	for seed := range uint64(200) {
		dice := rand.New(rand.NewPCG(seed, 0))
		l, twin, keys := newLoggedTable(t, 1+dice.IntN(100)), map[int64]int64{}, 1+dice.Int64N(300)
		change := func(count int) {
			for range count {
				key, value := dice.Int64N(keys), dice.Int64N(3)*dice.Int64N(1<<dice.IntN(40))
				l.set(key, value)
				twin[key] = value
			}
			maps.DeleteFunc(twin, func(_, value int64) bool { return value == 0 })
		}
		for round := range 20 {
			change(dice.IntN(1 << dice.IntN(10)))
			want := maps.Clone(twin)
			l.checkpoint(func() { change(dice.IntN(4)) })
			if got := l.replay(); !maps.Equal(got, want) {
				t.Fatalf("seed %d, round %d: saved %v, want %v", seed, round, got, want)
			}
		}
	}
}

func TestLogWritesLittleAndStaysSmall(t *testing.T) {
	const keys, first = 20_000, 1 << 20
	dice := rand.New(rand.NewPCG(1, 0))
	for name, keyOf := range map[string]func(round, i int64) int64{
		"at random":   func(_, _ int64) int64 { return dice.Int64N(keys) },
		"the same":    func(_, i int64) int64 { return i * 100 },
		"all in turn": func(round, i int64) int64 { return (round*keys/100 + i) % keys },
	} {
		l := newLoggedTable(t, 200)
		for key := range int64(keys) {
			l.set(first+key, first)
		}
		l.checkpoint(func() {})
		full := l.written
		for round := range int64(400) {
			for i := range int64(keys / 100) {
				l.set(first+keyOf(round, i), first+round)
			}
			l.checkpoint(func() {})
			if held := bytesOf(l.blocks); l.written > full/20 || held > 2*full {
				t.Fatalf("%s, round %d: wrote %d and holds %d bytes, for a state of %d", name, round, l.written, held, full)
			}
		}
		for key := range int64(keys) {
			l.set(first+key, 0)
		}
		l.checkpoint(func() {})
		l.checkpoint(func() {})
		if held := bytesOf(l.blocks); held > 0 {
			t.Errorf("%s: %d bytes are left of no keys", name, held)
		}
	}
}

func TestLogReportsAnEntryThatCannotBeEncoded(t *testing.T) {
	failure := errors.New("no")
	log := Env{Saves: true}.NewLog(func([]byte, Slot) ([]byte, error) { panic(failure) })
	log.Touch(0)
	log.Cut()
	log.Touch(0) // the tuple that changes it is not to blame
	if _, _, err := log.Save(); !errors.Is(err, failure) {
		t.Errorf("got %v", err)
	}
}
