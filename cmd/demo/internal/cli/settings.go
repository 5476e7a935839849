package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Settings are saved in checkpoints, as a JSON object of strings, so that resuming with others is refused.
type Settings struct {
	// Prefix goes before each name in a [ChangedError].
	Prefix string
	Values map[string]string
}

// ChangedError lists the settings that are not as they were at the checkpoint.
type ChangedError struct{ changes []string }

func (e *ChangedError) Error() string {
	return strings.Join(e.changes, "; ")
}

// Snapshot implements weir.Persistent.
func (s Settings) Snapshot() ([]byte, error) { return json.Marshal(s.Values) }

// Restore implements weir.Persistent. It only compares.
func (s Settings) Restore(snapshot []byte) error {
	var saved, now map[string]string
	// The round trip mends invalid UTF-8 on both sides alike.
	current, err := s.Snapshot()
	if err != nil {
		return err
	}
	if err := cmp.Or(json.Unmarshal(snapshot, &saved), json.Unmarshal(current, &now)); err != nil {
		return err
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(saved)), maps.Keys(now))
	slices.Sort(names)
	var changes []string
	for _, name := range slices.Compact(names) {
		if saved[name] != now[name] {
			changes = append(changes, fmt.Sprintf("%s%s was %s and is now %s", s.Prefix, name, cmp.Or(saved[name], "not given"), cmp.Or(now[name], "not given")))
		}
	}
	if changes != nil {
		return &ChangedError{changes}
	}
	return nil
}
