package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir"
)

// Settings are saved in checkpoints, as a JSON object of strings, so that resuming with others is refused.
type Settings struct {
	// Prefix goes before each name in a [ChangedError].
	Prefix string
	Values map[string]string
	// Upgradable names those that an upgrade of Operator may change.
	Upgradable []string
	Operator   *weir.Operator
	// aggregates names the one that lists aggregates.
	aggregates string
}

// Unordered is the key under which the aggregates are saved once more, sorted. Checkpoints that lack it do not name their accumulators.
const Unordered = ""

// WithAggregates says which setting lists these aggregates, whose order does not matter.
func (s Settings) WithAggregates(name string, aggregates []string) Settings {
	s.aggregates, s.Values[Unordered] = name, fmt.Sprintf("%q", slices.Sorted(slices.Values(aggregates)))
	return s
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
		change := fmt.Sprintf("%s%s was %s and is now %s", s.Prefix, name, cmp.Or(saved[name], "not given"), cmp.Or(now[name], "not given"))
		switch {
		case saved[name] == now[name], name == Unordered, name == s.aggregates && saved[Unordered] == now[Unordered]:
		case name == s.aggregates && saved[Unordered] == "":
			changes = append(changes, change+" (an earlier version saved the aggregates without names; resume once with them as they were)")
		case !slices.Contains(s.Upgradable, name) || s.Operator.AllowChange(change) != nil:
			changes = append(changes, change)
		}
	}
	if changes != nil {
		return &ChangedError{changes}
	}
	return nil
}
