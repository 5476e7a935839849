package supervisor_test

import (
	"errors"
	"testing"
	"time"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/supervisor"
)

func TestDecide(t *testing.T) {
	boom, now := errors.New("boom"), time.Unix(0, 0)
	var ledger supervisor.Ledger
	once := supervisor.Policy{Budget: 1, Period: time.Minute}
	if d := ledger.Decide(once, fault.Fatal(boom), now); !errors.Is(d.Err, boom) || d.Reset {
		t.Errorf("a fatal error gave %+v", d)
	}
	if d := ledger.Decide(once, fault.ErrReset, now); d != (supervisor.Decision{Reset: true}) {
		t.Errorf("asking for a reset gave %+v", d)
	}
	if d := ledger.Decide(once, boom, now); d != (supervisor.Decision{}) {
		t.Errorf("the first restart gave %+v", d)
	}
	if d := ledger.Decide(once, boom, now); !errors.Is(d.Err, boom) {
		t.Errorf("a spent budget gave %+v", d)
	}
	once.WhenSpent = supervisor.Reset
	if d := ledger.Decide(once, boom, now); d != (supervisor.Decision{Reset: true}) {
		t.Errorf("a spent budget with a reset gave %+v", d)
	}
}
