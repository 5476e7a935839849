package window

import (
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
)

func TestGeometryAgainstBigNumbers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 20_000 {
		step := 2 + random.Int64N(math.MaxInt64/8)>>random.IntN(62)
		size, offset := 1+random.Int64N(4*step), int64(random.Uint64())
		at := []int64{math.MinInt64 + 1 + random.Int64N(step), math.MaxInt64 - 1 - random.Int64N(step), random.Int64N(step) - step/2}[random.IntN(3)]
		g := newPaneGeometry(Interval(time.Duration(size)).Every(time.Duration(step)).Offset(time.Duration(offset)))
		border := func(pane, past int64) int64 {
			n := new(big.Int).Mul(big.NewInt(pane), big.NewInt(step))
			n.Add(n, new(big.Int).Mod(big.NewInt(offset), big.NewInt(step))).Add(n, big.NewInt(past))
			if !n.IsInt64() {
				return math.MaxInt64 ^ int64(n.Sign())>>63
			}
			return n.Int64()
		}
		first, last := g.panes(at)
		from, to := g.between(g.panes(at))
		if border(last, 0) > at || border(last+1, 0) <= at || border(first, size) <= at || border(first-1, size) > at ||
			g.start(first) != border(first, 0) || g.end(last) != border(last, size) || from > at || to <= at {
			t.Fatalf("%+v: time %d is in panes %d to %d and slice [%d, %d)", g, at, first, last, from, to)
		}
	}
}

func TestCalendarBorders(t *testing.T) {
	for _, c := range []struct {
		zone           string
		n              int
		unit           Unit
		at, start, end string
	}{
		{"America/New_York", 1, Day, "2019-03-10T05:00:00Z", "2019-03-10T05:00:00Z", "2019-03-11T04:00:00Z"},
		{"America/New_York", 1, Day, "2019-11-04T04:59:59Z", "2019-11-03T04:00:00Z", "2019-11-04T05:00:00Z"},
		{"America/New_York", 1, Day, "2040-12-31T12:00:00Z", "2040-12-31T05:00:00Z", "2041-01-01T05:00:00Z"},
		// Midnight is skipped, comes twice, and is followed by yesterday again.
		{"America/Sao_Paulo", 1, Day, "2018-11-04T12:00:00Z", "2018-11-04T03:00:00Z", "2018-11-05T02:00:00Z"},
		{"America/Havana", 1, Day, "2019-11-03T12:00:00Z", "2019-11-03T04:00:00Z", "2019-11-04T05:00:00Z"},
		{"America/St_Johns", 1, Day, "2006-10-29T03:00:00Z", "2006-10-29T02:30:00Z", "2006-10-30T03:30:00Z"},
		// 30 December 2011 was left out.
		{"Pacific/Apia", 1, Day, "2011-12-30T10:00:00Z", "2011-12-30T10:00:00Z", "2011-12-31T10:00:00Z"},
		{"UTC", 1, Week, "1969-12-28T23:00:00Z", "1969-12-22T00:00:00Z", "1969-12-29T00:00:00Z"},
		{"UTC", 3, Month, "1960-02-29T00:00:00Z", "1960-01-01T00:00:00Z", "1960-04-01T00:00:00Z"},
	} {
		zone, err := time.LoadLocation(c.zone)
		if err != nil {
			t.Fatal(err)
		}
		at, _ := time.Parse(time.RFC3339, c.at)
		g := newPaneGeometry(Calendar(c.n, c.unit, zone))
		first, last := g.panes(at.UnixNano())
		start, end := time.Unix(0, g.start(first)).UTC().Format(time.RFC3339), time.Unix(0, g.end(first)).UTC().Format(time.RFC3339)
		if first != last || start != c.start || end != c.end {
			t.Errorf("%+v: got [%s, %s)", c, start, end)
		}
	}
}

func TestEventTimeSpecFaults(t *testing.T) {
	for want, spec := range map[string]Spec{
		"100,000":      Interval(30 * 24 * time.Hour).Every(time.Millisecond),
		"size must":    Interval(0),
		"step must":    Interval(1).Every(0),
		"gap must":     Session(-1),
		"negative":     Interval(1).DiscardAge(-1),
		"DiscardAge":   Session(1).DiscardAge(1),
		"needs a zone": Calendar(1, Day, nil),
		"unit must":    Calendar(1, 9, time.UTC),
		"EveryUnits":   Calendar(2, Day, time.UTC).Every(time.Hour),
	} {
		if err := spec.validateEventTime(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q in it", spec.describeEventTime(), err, want)
		}
	}
	if err := Interval(maxOverlap).Every(1).validateEventTime(); err != nil {
		t.Error(err)
	}
}
