package wal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

const smallSegment = 1500

func still() time.Time { return time.Unix(0, 0) }

func acceptAll([]byte) error { return nil }

func noError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mustOpen(t testing.TB, f folder, from Position, now func() time.Time) (*Queue, Position) {
	t.Helper()
	q := newQueue(f, smallSegment, time.Hour, now)
	at, err := q.Open(from, acceptAll)
	noError(t, err)
	return q, at
}

// payloadOf gives some payloads several sectors.
func payloadOf(n int) string { return fmt.Sprint(n, strings.Repeat("x", n%4*n%5*300)) }

func put(q *Queue, n int) (repeated bool, err error) {
	return q.Put(context.Background(), fmt.Sprint("id", n), []byte(payloadOf(n)))
}

func putAll(t testing.TB, q *Queue, from, to int) (payloads []string) {
	t.Helper()
	for n := from; n < to; n++ {
		if repeated, err := put(q, n); repeated || err != nil {
			t.Fatalf("put %d: %v, %v", n, repeated, err)
		}
		payloads = append(payloads, payloadOf(n))
	}
	return payloads
}

func getAll(t testing.TB, q *Queue, at int64) (all []string) {
	t.Helper()
	for at < q.End() {
		payloads, next, err := q.Get(at)
		noError(t, err)
		for _, payload := range payloads {
			all = append(all, string(payload))
		}
		at = next
	}
	return all
}

// TestEveryStepFails fails each step of a log's life, once or from then on, and then cuts the
// power or kills the process. What was acknowledged is there, and after retries all is there once.
func TestEveryStepFails(t *testing.T) {
	const records = 24
	for failing, reached := 1, true; reached; failing++ {
		for seed := range uint64(12) {
			disk, lasting := newMemFolder(), seed%2 == 0
			disk.fail = func(step int) bool { return step == failing || lasting && step > failing }
			q := newQueue(disk, smallSegment, time.Hour, still)
			checkpoint, err := q.Open(Position{}, acceptAll)
			var counted []string
			acknowledged := map[int]bool{}
			if err != nil {
				checkpoint = Position{}
			}
			for n := 0; err == nil && n < records; n++ {
				_, putErr := put(q, n)
				if acknowledged[n] = putErr == nil; n%7 == 6 {
					counted, checkpoint.Offset = append(counted, getAll(t, q, checkpoint.Offset)...), q.End()
					_ = q.Trim(checkpoint.Offset) // it may be the step that fails
				}
			}
			if seed%3 == 0 {
				_ = q.Close()
			}
			reached = disk.steps >= failing

			random, after := rand.New(rand.NewPCG(seed, uint64(failing))), disk.killed()
			if seed >= 4 {
				after = disk.afterPowerLoss(random)
			}
			q, checkpoint = mustOpen(t, after, checkpoint, still)
			var want []string
			for n := range records {
				repeated, err := put(q, n)
				if err != nil || acknowledged[n] && !repeated || !lasting && !acknowledged[n] && repeated {
					t.Fatalf("step %d, seed %d, record %d: acknowledged %v, then repeated %v, %v", failing, seed, n, acknowledged[n], repeated, err)
				}
				want = append(want, payloadOf(n))
			}
			q, _ = mustOpen(t, after.afterPowerLoss(random), checkpoint, still)
			counted = append(counted, getAll(t, q, checkpoint.Offset)...)
			if !slices.Equal(slices.Sorted(slices.Values(counted)), slices.Sorted(slices.Values(want))) {
				t.Fatalf("step %d, seed %d: counted %.3q", failing, seed, counted)
			}
		}
		if !reached && failing < 100 {
			t.Fatalf("only %d steps were tried", failing)
		}
	}
}

func contents(disk *memFolder) map[string]string {
	all := map[string]string{}
	for name, f := range disk.files {
		all[name] = string(f.data)
	}
	return all
}

func TestDamageIsAnErrorAndChangesNothing(t *testing.T) {
	disk := newMemFolder()
	q, at := mustOpen(t, disk, Position{}, still)
	putAll(t, q, 0, 8)
	at.Offset = q.End()
	noError(t, q.Trim(at.Offset))
	putAll(t, q, 8, 17)
	killed := disk.killed()
	noError(t, q.Close())

	refused := func(disk *memFolder, what string, change func(*memFolder)) {
		t.Helper()
		damaged := disk.killed()
		change(damaged)
		before, q := contents(damaged), newQueue(damaged, smallSegment, time.Hour, still)
		if _, err := q.Open(at, acceptAll); !errors.Is(err, ErrDamaged) {
			t.Fatalf("%s: got %v", what, err)
		}
		if noError(t, q.Close()); !maps.Equal(before, contents(damaged)) {
			t.Fatalf("%s: the refusal changed the folder", what)
		}
	}
	for name, f := range disk.files {
		refused(killed, name+" removed", func(m *memFolder) { delete(m.files, name) })
		for i := range f.data {
			refused(killed, fmt.Sprint(name, " changed at ", i), func(m *memFolder) { m.files[name].data[i] ^= 0x41 })
			refused(disk, fmt.Sprint(name, " cut at ", i), func(m *memFolder) { m.files[name].data = m.files[name].data[:i] })
			if strings.HasPrefix(name, "ids") {
				refused(killed, fmt.Sprint(name, " cut after a kill at ", i), func(m *memFolder) { m.files[name].data = m.files[name].data[:i] })
			}
		}
	}
}

func TestABlankSectorIsTornOnlyInTheLastFrame(t *testing.T) {
	for sector, wantTorn := range []bool{false, false, false, true, true} {
		disk := newMemFolder()
		q, at := mustOpen(t, disk, Position{}, still)
		for range 2 {
			_, err := q.Put(t.Context(), "", bytes.Repeat([]byte("x"), 1400))
			noError(t, err)
		}
		// The second frame's header is in the third sector.
		clear(disk.files[q.records.segmentName(0)].data[sector*sectorLen:][:sectorLen])
		q = newQueue(disk, smallSegment, time.Hour, still)
		if _, err := q.Open(at, acceptAll); wantTorn && (err != nil || len(getAll(t, q, 0)) != 1) || !wantTorn && !errors.Is(err, ErrDamaged) {
			t.Errorf("sector %d: %v", sector, err)
		}
	}
}

func TestTheZerosOfALengthAreNoBlankSector(t *testing.T) {
	for size := sectorLen - 100; size < sectorLen; size++ {
		disk := newMemFolder()
		q, at := mustOpen(t, disk, Position{}, still)
		for _, length := range []int{size, 200} {
			_, err := q.Put(t.Context(), "", bytes.Repeat([]byte("x"), length))
			noError(t, err)
		}
		data := disk.files[q.records.segmentName(0)].data
		data[bytes.LastIndexByte(data, 'x')] = 'y'
		if _, err := newQueue(disk, smallSegment, time.Hour, still).Open(at, acceptAll); !errors.Is(err, ErrDamaged) {
			t.Errorf("after a first tuple of %d bytes: %v", size, err)
		}
	}
}

func TestDamageWhileOpenIsAnError(t *testing.T) {
	disk := newMemFolder()
	q, _ := mustOpen(t, disk, Position{}, still)
	putAll(t, q, 0, 1)
	segment := disk.files[q.records.segmentName(0)]
	segment.data = segment.data[:20]
	if _, _, err := q.Get(0); !errors.Is(err, ErrDamaged) {
		t.Fatal(err)
	}
}

func TestAFullDiskRefusesAndCanStillBeTrimmed(t *testing.T) {
	disk := newMemFolder()
	q, at := mustOpen(t, disk, Position{}, still)
	for range 10 {
		_, err := q.Put(t.Context(), "", make([]byte, smallSegment))
		noError(t, err)
	}
	at.Offset = q.End()
	want := putAll(t, q, 0, 12)
	before := disk.size()
	disk.full = true
	if _, err := put(q, 12); !errors.Is(err, syscall.ENOSPC) || disk.size() != before {
		t.Fatalf("got %v, and %d more bytes", err, disk.size()-before)
	}
	if err := q.Trim(q.End()); !errors.Is(err, syscall.ENOSPC) || disk.size() > before-10*smallSegment {
		t.Fatalf("got %v, and %d of %d bytes are left", err, disk.size(), before)
	}
	disk.full = false
	want = append(want, putAll(t, q, 12, 14)...)
	// The records whose ids could not be archived are still there.
	if q, _ = mustOpen(t, disk.killed(), at, still); !slices.Equal(getAll(t, q, at.Offset), want) {
		t.Fatal("records were lost")
	}
}

func TestIDsLastForTheirPeriodAndThenCostNothing(t *testing.T) {
	disk, now := newMemFolder(), time.Unix(1e9, 0)
	clock := func() time.Time { return now }
	q, at := mustOpen(t, disk, Position{}, clock)
	for n := range 3000 {
		now = now.Add(time.Minute)
		putAll(t, q, n, n+1)
		if repeated, err := put(q, max(n-60, 0)); err != nil || !repeated {
			t.Fatalf("after %d: an id of an hour ago is forgotten: %v", n, err)
		}
		if at.Offset = q.End(); n%10 == 0 {
			noError(t, q.Trim(at.Offset))
		}
		if n < 1000 && n%97 == 0 {
			disk = disk.killed()
			q, _ = mustOpen(t, disk, at, clock)
		}
		if held := len(q.ids.newer) + len(q.ids.older) + len(q.unarchived); held > 200 || disk.size() > 12*smallSegment {
			t.Fatalf("after %d: %d ids and %d bytes are held", n, held, disk.size())
		}
	}
	putAll(t, q, 2938, 2939)
}

func TestSendersShareASyncAndAnID(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := newMemFolder()
		q, _ := mustOpen(t, disk, Position{}, still)
		disk.syncing, disk.syncs, q.records.segmentSize = make(chan struct{}), 0, segmentSize
		var senders sync.WaitGroup
		outcomes := make(chan bool, 128)
		for n := range 128 {
			senders.Go(func() {
				repeated, err := put(q, n%64)
				if outcomes <- repeated; err != nil {
					t.Error(err)
				}
			})
		}
		synctest.Wait()
		senders.Go(q.Seal)
		if synctest.Wait(); len(outcomes) > 0 || q.End() > 0 {
			t.Fatal("a record was acknowledged or could be read before its sync")
		}
		close(disk.syncing)
		senders.Wait()
		if got := len(getAll(t, q, 0)); got != 64 || disk.syncs > 2 {
			t.Fatalf("%d records, by %d syncs", got, disk.syncs)
		}
		if _, err := put(q, 64); !errors.Is(err, ErrSealed) {
			t.Fatal(err)
		}
	})
}

func TestSendersWaitForTheReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, _ := mustOpen(t, newMemFolder(), Position{}, still)
		q.maxUnread = 1
		putAll(t, q, 0, 1)
		limited, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := q.Put(limited, "id1", nil); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatal(err)
		}
		go func() {
			time.Sleep(time.Second)
			_, _, _ = q.Get(0)
		}()
		putAll(t, q, 1, 2)
	})
}

func TestAPositionOutsideTheLogIsRefused(t *testing.T) {
	disk := newMemFolder()
	q, at := mustOpen(t, disk, Position{}, still)
	putAll(t, q, 0, 12)
	noError(t, q.Trim(q.End()))
	for _, from := range []Position{{}, at, {at.Log + 1, q.End()}, {at.Log, q.End() + 1}} {
		for _, q := range []*Queue{q, newQueue(disk, smallSegment, time.Hour, still)} {
			if _, err := q.Open(from, acceptAll); !errors.Is(err, ErrPosition) {
				t.Errorf("from %v: %v", from, err)
			}
		}
	}
}

func TestARealFolderIsLocked(t *testing.T) {
	folder := osFolder(t.TempDir() + "/new/log")
	q, at := mustOpen(t, folder, Position{}, still)
	want := putAll(t, q, 0, 12)
	if _, err := newQueue(folder, smallSegment, time.Hour, still).Open(at, acceptAll); !errors.Is(err, errLocked) {
		t.Fatal(err)
	}
	noError(t, q.Close())
	if q, _ = mustOpen(t, folder, at, still); !slices.Equal(getAll(t, q, 0), want) {
		t.Error("records were lost")
	}
	noError(t, q.Close())
}

// FuzzLog patches a file of a sound log, and adds frames with any body. The log must
// refuse to open, or have all that it had when it was closed.
func FuzzLog(f *testing.F) {
	disk := newMemFolder()
	q, at := mustOpen(f, disk, Position{}, still)
	putAll(f, q, 0, 8)
	at.Offset = q.End()
	noError(f, q.Trim(at.Offset))
	want := putAll(f, q, 8, 14)
	noError(f, q.Close())
	names, _ := disk.names()
	for i := range names {
		f.Add(uint8(i), uint16(9), uint16(1), []byte{1}, []byte{}, []byte{})
		f.Add(uint8(i), uint16(9999), uint16(0), make([]byte, 40), appendRecord(nil, &sentID{}, []byte("x")), sentID{}.appendTo(nil))
	}
	f.Fuzz(func(t *testing.T, file uint8, offset, cut uint16, patch, records, ids []byte) {
		changed := disk.killed()
		for l, body := range map[*log][]byte{&q.records: records, &q.archive.log: ids} {
			if tail := changed.files[l.segmentName(l.tailStart)]; len(body) > 0 {
				tail.data = l.identity.appendFrame(tail.data, body, l.end)
			}
		}
		target := changed.files[names[int(file)%len(names)]]
		from := min(int(offset), len(target.data))
		target.data = slices.Replace(target.data, from, min(from+int(cut), len(target.data)), patch...)
		reopened := newQueue(changed, smallSegment, time.Hour, still)
		if _, err := reopened.Open(at, acceptAll); err != nil {
			if !errors.Is(err, ErrDamaged) {
				t.Fatal(err)
			}
			return
		}
		if got := getAll(t, reopened, at.Offset); len(got) < len(want) || !slices.Equal(got[:len(want)], want) {
			t.Fatalf("got %.3q", got)
		}
		for n := range 14 {
			if repeated, err := put(reopened, n); !repeated {
				t.Fatalf("id %d is forgotten: %v", n, err)
			}
		}
	})
}
