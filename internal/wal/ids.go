package wal

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"
)

// digest stands for an id. It has no pointer, so the garbage collector passes over a table of them.
type digest [16]byte

func digestOf(id string) digest {
	sum := sha256.Sum256([]byte(id))
	return digest(sum[:])
}

// sentID is an id, and the time at which its record was taken.
type sentID struct {
	digest digest
	time   int64
}

const sentIDLen = len(digest{}) + 8

func (id sentID) appendTo(dst []byte) []byte {
	return order.AppendUint64(append(dst, id.digest[:]...), uint64(id.time))
}

func decodeSentID(data []byte) sentID {
	return sentID{digest(data), int64(order.Uint64(data[len(digest{}):]))}
}

// idTable remembers ids for a period. It forgets a whole map at a time, so no call visits the old ones.
type idTable struct {
	period       time.Duration
	newer, older map[digest]int64
	// since is when newer was begun. No id in older is later, and none at all is later than latest.
	since, latest int64
}

func (t *idTable) expired(sent, now int64) bool { return now-sent > int64(t.period) }

func (t *idTable) has(id digest, now int64) bool {
	sent, found := t.newer[id]
	if !found {
		sent, found = t.older[id]
	}
	return found && !t.expired(sent, now)
}

func (t *idTable) add(id sentID, now int64) {
	t.latest = max(t.latest, now)
	if t.newer == nil || t.expired(t.since, now) {
		t.newer, t.older, t.since = map[digest]int64{}, t.newer, t.latest
	}
	if !t.expired(id.time, now) {
		t.newer[id.digest] = id.time
	}
}

// idArchive is a second log, for the ids that outlive their records. Each is
// written there once, so neither a trim nor a checkpoint costs more as they pile up.
type idArchive struct {
	log
	frames []archivedFrame
}

type archivedFrame struct{ end, newest int64 }

func (a *idArchive) note(ids []sentID, end int64) {
	frame := archivedFrame{end, ids[0].time}
	for _, id := range ids {
		frame.newest = max(frame.newest, id.time)
	}
	a.frames = append(a.frames, frame)
}

func (a *idArchive) loadInto(table *idTable, now int64) (found bool, err error) {
	return a.load(func(at int64, body []byte) error {
		if len(body)%sentIDLen != 0 {
			return fmt.Errorf("%w: an id is cut short", ErrDamaged)
		}
		var ids []sentID
		for data := range slices.Chunk(body, sentIDLen) {
			ids = append(ids, decodeSentID(data))
			table.add(ids[len(ids)-1], now)
		}
		a.note(ids, at+int64(frameHeaderLen+len(body)))
		return nil
	})
}

func (a *idArchive) add(ids []sentID) error {
	for chunk := range slices.Chunk(ids, 1<<16) {
		body := make([]byte, 0, len(chunk)*sentIDLen)
		for _, id := range chunk {
			body = id.appendTo(body)
		}
		if err := a.append(body); err != nil {
			return err
		}
		a.note(chunk, a.end)
	}
	return nil
}

func (a *idArchive) trimExpired(table *idTable, now int64) error {
	var before int64
	for ; len(a.frames) > 0 && table.expired(a.frames[0].newest, now); a.frames = a.frames[1:] {
		before = a.frames[0].end
	}
	return a.trim(before)
}
