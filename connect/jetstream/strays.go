package jetstream

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// maxListed is how many subjects the server is asked to list. The answer must stay within max_payload.
const maxListed = 8192

// strayWatch lets the cursor of partition 0 read the strays as well: messages on subjects that are
// in no partition. No filter can pick those, so while a stream may have any, the cursor takes every subject.
type strayWatch struct {
	// own is the filter of partition 0, and subjects are those of a stream that takes no strays.
	own      string
	subjects []string
	// possible holds for as long as the stream's count of subjects and of removed messages stay as they were.
	possible       bool
	count, removed uint64
}

func newStrayWatch(found streamInfo) *strayWatch {
	return &strayWatch{own: found.filter(0), subjects: partitionSubjects(found.Config.Name, found.partitions)}
}

// filter returns the subjects to read in a stream as it was found.
func (w *strayWatch) filter(ctx context.Context, found streamInfo) (string, error) {
	config, state := &found.Config, &found.State
	switch removed := state.LastSeq - state.Msgs; {
	case slices.Equal(config.Subjects, w.subjects) && len(config.Sources) == 0 && config.SubjectTransform == nil:
		return w.own, nil
	case state.NumSubjects > maxListed:
		return ">", nil
	case state.NumSubjects != w.count || removed != w.removed:
		subjects, err := found.list(ctx, ">")
		if err != nil {
			return "", err
		}
		w.possible, w.count, w.removed = false, state.NumSubjects, removed
		for subject := range subjects {
			w.possible = w.possible || partitionOfSubject(subject, config.Name, found.partitions) < 0
		}
	}
	if w.possible {
		return ">", nil
	}
	return w.own, nil
}

// sift drops the messages of the other partitions, and marks the strays.
func sift(messages []message, stream string, partitions int) []message {
	kept := messages[:0]
	for _, next := range messages {
		partition := partitionOfSubject(next.Subject, stream, partitions)
		if next.stray = partition < 0; partition <= 0 {
			kept = append(kept, next)
		}
	}
	return kept
}

// partitionOfSubject returns the partition whose filter matches a subject, or -1.
func partitionOfSubject(subject, stream string, partitions int) int {
	rest, inStream := strings.CutPrefix(subject, stream+".")
	digits, writer, _ := strings.Cut(rest, ".")
	partition, _ := strconv.Atoi(digits)
	if !inStream || writer == "" || strings.Contains(writer, ".") || strconv.Itoa(partition) != digits || partition < 0 || partition >= partitions {
		return -1
	}
	return partition
}

func strayError(stream string, partitions int) error {
	return fmt.Errorf("its subject is in no partition of the stream; those are %s to %s", subjectOf(stream, 0, "*"), subjectOf(stream, partitions-1, "*"))
}
