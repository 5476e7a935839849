package simulation

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/supervisor"
)

// idleParts lists, by checkpoint, the parts that held nothing of consequence at
// the cut. Another checkpoint must have a part of the same sort that did.
var idleParts = map[string][]string{
	"operators": {"unique in time: keys", "throttle: turn", "gate: unacknowledged", "switch: open", "chunk gate: unacknowledged"},
	"files":     {"files: splits", "gate: unacknowledged"},
	"pacing":    {"slice: splits", "slice gate: unacknowledged"},
	"splits":    {"gate: unacknowledged"},
	"sequences": {"table: position", "table: splits"},
	"regrouping": {
		"rows: latest", "rows: changes", "latest/locate/order: in count",
		"latest/locate/order: waiting", "top/locate/order: waiting", "sums/locate/order: waiting", "sums/order: waiting",
	},
	"running-joins": {
		"rows: latest", "rows: changes", "plain: left pieces", "plain: right pieces", "inner/order: waiting", "outer/locate/order: waiting",
	},
}

// settingsOnly lists the sorts of part that hold no state. They are there to refuse a run with other settings.
var settingsOnly = []string{"runningTop: size", "match: pattern"}

// A golden checkpoint guards a part only if the outcome depends on it.
func TestGoldenCheckpointsNeedTheirParts(t *testing.T) {
	guarded := map[string]bool{} // by the kind of operator and the name of the part
	for name, build := range goldens {
		t.Run(name, func(t *testing.T) {
			saved, want := openGolden(t, name)
			checkpoint, err := supervisor.Decode(saved)
			must(t, err)
			for i, op := range checkpoint.Operators {
				if belongsToScript(op) {
					continue
				}
				// The last part is the runtime's own, and no checkpoint opens without it.
				for j, part := range op.Parts[:len(op.Parts)-1] {
					sort := op.Kind + ": " + part.Name
					if strings.HasPrefix(part.Name, "@held") {
						sort = "held batches"
					}
					if slices.Contains(settingsOnly, sort) {
						continue
					}
					place := op.Name + ": " + part.Name
					idle := slices.Contains(idleParts[name], place)
					if guarded[sort] = guarded[sort] || !idle; idle {
						continue
					}
					checkpoint.Operators[i].Parts = slices.Delete(slices.Clone(op.Parts), j, j+1)
					blanked, err := checkpoint.Encode()
					must(t, err)
					checkpoint.Operators[i].Parts = op.Parts
					t.Run(place, func(t *testing.T) {
						if got := tryResuming(t, build, blanked); reflect.DeepEqual(got, want) {
							t.Error("the outcome is the same without this part")
						}
					})
				}
			}
		})
	}
	for sort, found := range guarded {
		if !found {
			t.Errorf("no checkpoint depends on a part %q", sort)
		}
	}
}

// belongsToScript tells the operators that every golden pipeline has around it.
func belongsToScript(op supervisor.OperatorState) bool {
	return op.Kind == "recorder" || slices.Contains([]string{"left script", "right script", "left time", "right time"}, op.Name)
}

// failedRun ends a playing whose pipeline has failed.
type failedRun struct{}

// lenient lets a harness meet a failed run without failing the test.
type lenient struct{ testing.TB }

func (lenient) Fatalf(string, ...any) { panic(failedRun{}) }
func (lenient) Errorf(string, ...any) {}

// tryResuming returns nil if the run refuses the checkpoint or fails.
func tryResuming(t *testing.T, build func(*golden), saved []byte) goldenOutcome {
	defer func() {
		if recovered := recover(); recovered != nil && recovered != (failedRun{}) {
			panic(recovered)
		}
	}()
	return resumeGolden(lenient{t}, build, saved)
}
