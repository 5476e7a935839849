package wal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"
	"time"

	"github.com/weir/weir/internal/wait"
)

const (
	segmentSize = 4 << 20
	// maxUnread is how many bytes may wait for the reader before Put does.
	maxUnread = 16 << 20
	// mostSpare is how many bytes of a group are kept for the next.
	mostSpare = 256 << 10
)

var (
	// ErrSealed says that the queue takes no more.
	ErrSealed = errors.New("the log is sealed")
	// ErrPosition says that the log does not have the position that it was to be read from.
	ErrPosition = errors.New("the log and the checkpoint do not belong together")
)

// Position is the place of a frame in one log. The zero Position is the start of any.
type Position struct {
	Log    uint64
	Offset int64
}

// Queue is a durable queue of payloads. Any goroutine may put and seal. One at a time calls the other methods.
type Queue struct {
	// Filled is signalled when there is more to get.
	Filled chan struct{}

	now       func() time.Time
	maxUnread int64
	lock      io.Closer
	records   log
	archive   idArchive

	mu  sync.Mutex
	ids idTable
	// unarchived lists the ids that are only in their records, none of which is before unarchivedFrom.
	unarchived     []sentID
	unarchivedFrom int64
	// gathering is the group that still takes records, if any. Newest is the last to have begun.
	gathering, newest *group
	// spare has the memory of a group that has been written.
	spare records
	// writing has the groups of the ids that are not yet durable.
	writing map[digest]*group
	// readable is the end of the frames whose ids have been noted. The reader sees no further.
	readTo, readable int64
	// room is raised when those that wait to put should look again.
	room   wait.Broadcast
	sealed bool
}

// group is the records that share a sync. The first of their senders writes them.
type group struct {
	records
	done chan struct{}
	err  error
	// followers counts the other senders, until they have seen that it is done.
	followers sync.WaitGroup
	shared    bool
}

type records struct {
	body []byte
	ids  []sentID
}

// New returns a queue in the folder at path, which remembers ids for a period.
func New(path string, period time.Duration, now func() time.Time) *Queue {
	return newQueue(osFolder(path), segmentSize, period, now)
}

// Used reports whether the folder at path has a queue that was ever put to.
func Used(path string) bool {
	l := &newQueue(osFolder(path), segmentSize, 0, nil).records
	return l.list() == nil && !l.holdsNothing()
}

// Check refuses what [Queue.Open] would of the queue at path, and changes nothing. It passes one that is in use, as that keeps changing.
func Check(path string, from Position, check func(payload []byte) error) error {
	q := newQueue(osFolder(path), segmentSize, 0, time.Now)
	if names, _ := q.records.folder.names(); len(names) == 0 {
		return q.reaches(from)
	}
	lock, err := q.records.folder.lock()
	if errors.Is(err, errLocked) {
		return nil
	} else if err != nil {
		return err
	}
	return errors.Join(q.load(from, check), lock.Close())
}

func newQueue(f folder, segmentSize int64, period time.Duration, now func() time.Time) *Queue {
	q := &Queue{Filled: make(chan struct{}, 1), now: now, maxUnread: maxUnread, ids: idTable{period: period}, writing: map[digest]*group{}}
	q.records = log{folder: f, name: "tuples", segmentSize: segmentSize}
	q.archive.log = log{folder: f, name: "ids", segmentSize: segmentSize}
	return q
}

// Open locks and checks the log, or creates it, and returns the position to read from. Check sees each
// payload from there on. A refusal changes nothing. A queue that is open only checks the position.
func (q *Queue) Open(from Position, check func(payload []byte) error) (Position, error) {
	if q.lock != nil {
		return Position{uint64(q.records.identity), from.Offset}, q.reaches(from)
	}
	lock, err := q.records.folder.lock()
	if err != nil {
		return from, err
	}
	q.lock, q.readTo = lock, from.Offset
	if err = q.load(from, check); err == nil {
		err = q.archive.begin()
	}
	if err == nil {
		err = q.records.begin()
	}
	q.readable = q.records.length()
	return Position{uint64(q.records.identity), from.Offset}, err
}

func (q *Queue) load(from Position, check func([]byte) error) error {
	now := q.now().UnixNano()
	hasArchive, err := q.archive.loadInto(&q.ids, now)
	if err != nil {
		return err
	}
	var refusal error
	hasRecords, err := q.records.load(func(at int64, body []byte) error {
		payloads, ids, err := decodeRecords(body)
		for _, id := range ids {
			if sent, archived := q.ids.newer[id.digest]; !archived || sent != id.time {
				q.remember(id, at, now)
			}
		}
		for i := 0; at >= from.Offset && refusal == nil && i < len(payloads); i++ {
			refusal = check(payloads[i])
		}
		return err
	})
	if err == nil && hasRecords && !hasArchive {
		err = fmt.Errorf("%w: %s is missing", ErrDamaged, q.archive.headName())
	}
	return cmp.Or(err, q.reaches(from), refusal)
}

func (q *Queue) reaches(from Position) error {
	switch l := &q.records; {
	case from.Log != 0 && from.Log != uint64(l.identity):
		return fmt.Errorf("%w: the log that the checkpoint was taken with is gone", ErrPosition)
	case from.Offset < l.first():
		return fmt.Errorf("%w: it would be read from byte %d, but a later checkpoint had it trimmed to byte %d", ErrPosition, from.Offset, l.first())
	case from.Offset > l.length():
		return fmt.Errorf("%w: it had been read to byte %d, and now has only %d", ErrPosition, from.Offset, l.length())
	}
	return nil
}

func (q *Queue) remember(id sentID, at, now int64) {
	if len(q.unarchived) == 0 {
		q.unarchivedFrom = at
	}
	q.unarchived = append(q.unarchived, id)
	q.ids.add(id, now)
}

// Put returns once the payload is durable, or at once if id is not empty and is remembered.
// It heeds ctx only while it waits for the reader, so that the outcome is always known.
func (q *Queue) Put(ctx context.Context, id string, payload []byte) (repeated bool, err error) {
	var sent *sentID
	if id != "" {
		sent = &sentID{digestOf(id), q.now().UnixNano()}
	}
	for {
		var obstacle <-chan struct{}
		q.mu.Lock()
		switch {
		case sent != nil && q.ids.has(sent.digest, sent.time):
			repeated = true
		case sent != nil && q.writing[sent.digest] != nil:
			obstacle = q.writing[sent.digest].done
		case q.sealed:
			err = ErrSealed
		case q.full():
			obstacle = q.room.Next()
		default:
			return false, q.join(sent, payload)
		}
		q.mu.Unlock()
		if obstacle == nil {
			return repeated, err
		}
		select {
		case <-obstacle:
		case <-ctx.Done():
			return false, ctx.Err()
		}
		if sent != nil {
			sent.time = q.now().UnixNano()
		}
	}
}

func (q *Queue) full() bool {
	return q.readable-q.readTo >= q.maxUnread || q.gathering != nil && int64(len(q.gathering.body)) >= q.maxUnread
}

// join adds a record to the gathering group, releases the lock, and waits for the group's sync.
func (q *Queue) join(id *sentID, payload []byte) error {
	g, previous := q.gathering, q.newest
	if g == nil {
		g = &group{records: q.spare, done: make(chan struct{})}
		q.gathering, q.newest, q.spare = g, g, records{}
	}
	g.body = appendRecord(g.body, id, payload)
	if id != nil {
		g.ids, q.writing[id.digest] = append(g.ids, *id), g
	}
	if g != previous {
		q.mu.Unlock()
		q.write(g, previous)
		return g.err
	}
	g.followers.Add(1)
	defer g.followers.Done()
	g.shared = true
	q.mu.Unlock()
	<-g.done
	return g.err
}

func (q *Queue) write(g, previous *group) {
	if previous != nil && (!wait.Closed(previous.done) || previous.shared) {
		<-previous.done
		// The senders that it has just released may be about to send again. Left out, each would wait for two syncs.
		previous.followers.Wait()
		runtime.Gosched()
	}
	q.mu.Lock()
	q.gathering = nil
	q.room.Raise()
	q.mu.Unlock()

	at := q.records.length()
	g.err = q.records.append(g.body)

	q.mu.Lock()
	for _, id := range g.ids {
		delete(q.writing, id.digest)
		if g.err == nil {
			q.remember(id, at, id.time)
		}
	}
	if cap(g.body) > cap(q.spare.body) && cap(g.body) <= mostSpare {
		q.spare = records{g.body[:0], g.ids[:0]}
	}
	g.records, q.readable = records{}, q.records.length()
	q.mu.Unlock()
	wait.Notify(q.Filled)
	close(g.done)
}

// End returns the offset after the last frame that can be got.
func (q *Queue) End() int64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.readable
}

// Get returns the payloads of the frame at an offset before [Queue.End], and the offset of the next.
func (q *Queue) Get(at int64) (payloads [][]byte, next int64, err error) {
	body, err := q.records.read(at)
	if err != nil {
		return nil, 0, err
	}
	payloads, _, err = decodeRecords(body)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.readTo = at + int64(frameHeaderLen+len(body))
	q.room.Raise()
	return payloads, q.readTo, err
}

// Trim frees the segments that lie wholly before an offset, once their ids are safe.
func (q *Queue) Trim(before int64) error {
	expiredErr := q.archive.trimExpired(&q.ids, q.now().UnixNano())
	if q.records.segmentOf(before) == q.records.segmentOf(0) {
		return expiredErr
	}
	q.mu.Lock()
	ids, from, end := q.unarchived, q.unarchivedFrom, q.readable
	q.mu.Unlock()
	err := q.archive.add(ids)
	if err == nil {
		q.mu.Lock()
		q.unarchived, q.unarchivedFrom = q.unarchived[len(ids):], end
		q.mu.Unlock()
	} else {
		before = min(before, from) // on a full disk, this makes room for the next try
	}
	// Once their records are gone, nothing else would show that archived ids were lost.
	if q.archive.head.End < q.archive.end {
		err = errors.Join(err, q.archive.noteEnd())
	}
	return errors.Join(expiredErr, err, q.records.trim(before))
}

// Seal makes the queue take no more, and waits for what it has taken.
func (q *Queue) Seal() {
	q.mu.Lock()
	newest := q.newest
	q.sealed = true
	q.room.Raise()
	q.mu.Unlock()
	if newest != nil {
		<-newest.done
	}
}

// Close seals the queue and gives up the lock. It follows a failed Open too.
func (q *Queue) Close() error {
	q.Seal()
	if q.lock == nil {
		return nil
	}
	return errors.Join(q.records.close(), q.archive.close(), q.lock.Close())
}
