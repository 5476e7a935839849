package s3

import (
	"encoding/json"
	"errors"
	"reflect"
	"testing"

	"github.com/weir/weir/supervisor"
)

func FuzzHead(f *testing.F) {
	f.Add([]byte(`{"format":1,"revision":7,"claim":"c","lease":5,"checkpoints":[{"id":3,"manifest":"m"}]}`))
	f.Add([]byte(`{"format":2,"revision":"next"}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		if _, err := parseHead(append(withSum(line), 0)); !errors.Is(err, supervisor.ErrDamaged) {
			t.Fatalf("a head with a further byte gives %v", err)
		}
		h, err := parseHead(withSum(line))
		if err != nil {
			if !errors.Is(err, supervisor.ErrDamaged) && !errors.Is(err, supervisor.ErrNewerFormat) {
				t.Fatalf("the error %v does not say what is wrong", err)
			}
			return
		}
		written, err := json.Marshal(h)
		again, reread := parseHead(withSum(written))
		if len(h.Checkpoints) == 0 {
			h.Checkpoints = nil
		}
		if err != nil || reread != nil || !reflect.DeepEqual(again, h) {
			t.Fatalf("%+v comes back as %+v (%v, %v)", h, again, err, reread)
		}
	})
}
