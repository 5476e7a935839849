package supervisor

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"reflect"
	"testing"
)

func storeOn(disk *fakeDisk, keep int) Store {
	return &dirStore{files: disk, path: filepath.Join("var", "state"), retention: retention{keep: keep}}
}

// saveUntilFault returns the last id whose save succeeded.
func saveUntilFault(t *testing.T, store Store, last uint64) (saved uint64) {
	t.Helper()
	err := store.Open(t.Context())
	for err == nil && saved < last {
		if err = store.Save(t.Context(), saved+1, encodedSample(t, saved+1)); err == nil {
			saved++
		}
	}
	if err != nil && !errors.Is(err, errDiskFull) {
		t.Fatalf("the error hides its cause: %v", err)
	}
	return saved
}

// checkPowerCuts tries every subset of the unsynced directory changes.
func checkPowerCuts(t *testing.T, disk *fakeDisk, atLeast uint64) {
	t.Helper()
	for survivors := range 1 << len(disk.pending) {
		r, err := Latest(t.Context(), storeOn(disk.afterPowerCut(survivors), 1))
		if atLeast == 0 && r.Checkpoint == nil && (err == nil || errors.Is(err, fs.ErrNotExist)) {
			continue
		}
		c := r.Checkpoint
		if c == nil || len(r.Damaged) > 0 || c.ID < atLeast || !reflect.DeepEqual(c, sampleCheckpoint(c.ID)) {
			t.Fatalf("with changes %b surviving: got %+v, %v; want checkpoint %d or later", survivors, r, err, atLeast)
		}
	}
}

func TestDirSurvivesAFaultAtEveryStep(t *testing.T) {
	const saves = 5
	for _, keep := range []int{1, 3} {
		healthy := newFakeDisk()
		if saved := saveUntilFault(t, storeOn(healthy, keep), saves); saved != saves {
			t.Fatalf("a healthy disk took %d saves", saved)
		}
		checkPowerCuts(t, healthy, saves)
		for step := 1; step <= healthy.steps; step++ {
			for _, dies := range []bool{false, true} {
				t.Run(fmt.Sprintf("keep=%d,step=%d,dies=%t", keep, step, dies), func(t *testing.T) {
					disk := newFakeDisk()
					disk.failAt, disk.dies = step, dies
					saved := saveUntilFault(t, storeOn(disk, keep), saves)
					checkPowerCuts(t, disk, saved)
					disk.failAt = 0
					checkRestart(t, disk, keep, saved)
				})
			}
		}
	}
}

// checkRestart runs a new process on the disk as it is. What that process
// resumes from, and what it saves, must outlast a later power cut.
func checkRestart(t *testing.T, disk *fakeDisk, keep int, saved uint64) {
	t.Helper()
	store := storeOn(disk, keep)
	openStore(t, store)
	r, err := Latest(t.Context(), store)
	if err != nil || len(r.Damaged) > 0 || r.NextID <= saved {
		t.Fatalf("after saving %d: got %+v, %v", saved, r, err)
	}
	checkPowerCuts(t, disk, r.NextID-1)
	saveSamples(t, store, r.NextID)
	checkPowerCuts(t, disk, r.NextID)
	if ids, err := store.List(t.Context()); err != nil || len(ids) > keep {
		t.Errorf("the store keeps %v, %v; want at most %d", ids, err, keep)
	}
}

func TestLatestDoesNotPassOverAnUnreadableCheckpoint(t *testing.T) {
	disk := newFakeDisk()
	store := storeOn(disk, 3)
	saveUntilFault(t, store, 2)
	for _, step := range []int{1, 2} { // List, then Load
		disk.steps, disk.failAt = 0, step
		if r, err := Latest(t.Context(), store); !errors.Is(err, errDiskFull) || errors.Is(err, ErrDamaged) {
			t.Errorf("step %d: got %+v, %v", step, r, err)
		}
	}
}

// saveWithSegments is saveUntilFault for checkpoints that each name a segment of their own, and delete the one before.
func saveWithSegments(t *testing.T, store SegmentStore, last uint64) (saved uint64) {
	err := store.Open(t.Context())
	for id := uint64(1); err == nil && id <= last; id++ {
		data := []byte{1, 2, byte(id)}
		manifest, _ := (&Manifest{*sampleCheckpoint(id), []Extent{{Operator: 1, Segment: fmt.Sprint(id), From: 3, Size: 3, Sum: checksum(data)}}}).Encode()
		if err = store.SaveSegment(t.Context(), fmt.Sprint(id), data); err == nil {
			err = store.Save(t.Context(), id, manifest)
		}
		if err == nil {
			saved, err = id, store.DeleteSegment(t.Context(), fmt.Sprint(id-1))
		}
	}
	if err != nil && !errors.Is(err, errDiskFull) {
		t.Fatalf("the error hides its cause: %v", err)
	}
	return saved
}

func TestSegmentsSurviveAFaultAtEveryStep(t *testing.T) {
	const saves = 3
	healthy := newFakeDisk()
	if saved := saveWithSegments(t, storeOn(healthy, 1).(SegmentStore), saves); saved != saves {
		t.Fatalf("a healthy disk took %d saves", saved)
	}
	for step := 1; step <= healthy.steps+1; step++ {
		for _, dies := range []bool{false, true} {
			disk := newFakeDisk()
			disk.failAt, disk.dies = step, dies
			checkPowerCuts(t, disk, saveWithSegments(t, storeOn(disk, 1).(SegmentStore), saves))
		}
	}
}

func TestSegmentNamesCannotLeaveTheDirectory(t *testing.T) {
	store := Dir(t.TempDir()).(SegmentStore)
	openStore(t, store)
	_, loadErr := store.LoadSegment(t.Context(), "x/../../y")
	m := sampleManifest()
	m.Extents[0].Segment = "x/../../y"
	data, _ := m.Encode()
	_, decodeErr := DecodeManifest(data)
	if saveErr := store.SaveSegment(t.Context(), "x/../../y", nil); saveErr == nil || errors.Is(loadErr, fs.ErrNotExist) || !errors.Is(decodeErr, ErrDamaged) {
		t.Errorf("saving: %v; loading: %v; decoding: %v", saveErr, loadErr, decodeErr)
	}
}
