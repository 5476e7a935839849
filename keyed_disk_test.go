package weir_test

import (
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/state/statetest"
)

func TestAKeyThatCannotGoToDiskIsRefusedOnlyIfItsStateIsUsed(t *testing.T) {
	var keys []time.Time
	for second := range int64(20_000) {
		keys = append(keys, time.Unix(second, 0).UTC())
	}
	keys = append(keys, time.Unix(0, 0).In(time.FixedZone("east", 3600)))
	for _, used := range []bool{false, true} {
		p := weir.New("test", weir.WithShards(1), weir.WithStateMemory(1<<16, statetest.Scratch(nil)))
		op := weir.NewOperator(p, "seen")
		in, out := weir.NewInput(op, "in", weir.FromSlice(p, keys)), weir.NewOutput[bool](op, "out", weir.Free)
		seen := weir.NewKeyedState[time.Time, bool](op, "seen")
		weir.ShardByKey(in, out, func(key time.Time) time.Time { return key }, func(key, _ time.Time) error {
			if used || key.Location() == time.UTC {
				seen.Set(key, true)
			}
			return nil
		})
		_, err := p.Run(t.Context())
		if !used && err != nil || used && (err == nil || !strings.Contains(err.Error(), "cannot move to disk")) {
			t.Errorf("with its state used (%t): %v", used, err)
		}
	}
}
