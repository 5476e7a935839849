package footprint_test

import (
	"strings"
	"sync"
	"testing"

	"github.com/weir/weir/internal/footprint"
)

func TestWeigherLooksInsideAnInterface(t *testing.T) {
	type envelope struct{ Body any }
	if got := footprint.Weigher[envelope]()(&envelope{make([]byte, 1000)}); got < 1000 || got > 1200 {
		t.Errorf("a body of 1000 bytes weighs %d", got)
	}
}

func TestAMeterLeavesOutWhatSamplesShare(t *testing.T) {
	type order struct {
		Catalogue []byte
		Note      string
	}
	meter, catalogue := footprint.NewMeter[order](), make([]byte, 1<<20)
	meter.Weigh(&order{catalogue, "first"})
	if got := meter.Weigh(&order{catalogue, strings.Repeat("x", 100)}); got < 100 || got > 200 {
		t.Errorf("a note of 100 bytes weighs %d", got)
	}
}

func TestWhatHasALockIsNotRead(t *testing.T) {
	type open struct{ Body []byte }
	type locked struct {
		_    sync.Mutex
		Body []byte
	}
	body := make([]byte, 1000)
	read, unread := footprint.Weigher[*open]()(new(&open{body})), footprint.Weigher[*locked]()(new(&locked{Body: body}))
	if read < 1000 || unread > 100 {
		t.Errorf("it weighs %d bytes, and %d with a lock", read, unread)
	}
}
