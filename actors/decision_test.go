package actors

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
	if d := decide(&ledger, once, fault.Fatal(boom), now); !errors.Is(d.err, boom) || d.reset {
		t.Errorf("a fatal error gave %+v", d)
	}
	if d := decide(&ledger, once, fault.ErrReset, now); d != (decision{reset: true}) {
		t.Errorf("asking for a reset gave %+v", d)
	}
	if d := decide(&ledger, once, boom, now); d != (decision{}) {
		t.Errorf("the first restart gave %+v", d)
	}
	if d := decide(&ledger, once, boom, now); !errors.Is(d.err, boom) {
		t.Errorf("a spent budget gave %+v", d)
	}
	once.WhenSpent = supervisor.Reset
	if d := decide(&ledger, once, boom, now); d != (decision{reset: true}) {
		t.Errorf("a spent budget with a reset gave %+v", d)
	}
}
