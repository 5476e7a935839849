package timeparse

import (
	"errors"
	"fmt"
	"math/big"
	"math/rand/v2"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/weir/weir/internal/jsonscan"
)

func newParser(t *testing.T, format, zone string) Parser {
	t.Helper()
	location, err := time.LoadLocation(zone)
	if err != nil {
		t.Fatal(err)
	}
	p, err := New(format, location)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestSpellings(t *testing.T) {
	const instant, date = "2021-08-18T15:16:23Z", "2021-08-18T00:00:00Z"
	for _, c := range []struct{ format, zone, text, want string }{
		{"", "", "2021-08-18 15:16:23", instant},
		{"", "", " 2021-08-18t15:16:23z ", instant},
		{"", "Asia/Tokyo", "2021-08-18T17:16:23+02:00", instant},
		{"", "", "2021-08-18 10:16:23 -0500 EST", instant},
		{"", "", "2021-08-18 17:16:23+02", instant},
		{"", "", "2021-08-18T17:16:23+02:00[Europe/Paris]", instant},
		{"", "", "2021-08-18 15:16:23,25", "2021-08-18T15:16:23.25Z"},
		{"", "", "2021/8/18 15:16", "2021-08-18T15:16:00Z"},
		{"", "", "20210818T151623Z", instant},
		{"", "", "Wed, 18 Aug 2021 15:16:23 GMT", instant},
		{"", "", "Wed Aug 18 15:16:23 UTC 2021", instant},
		{"", "", "Wed Aug 18 2021 17:16:23 GMT+0200 (Central European Summer Time)", instant},
		{"", "", "18/Aug/2021:15:16:23 +0000", instant},
		{"", "", "August 18th, 2021 at 3:16:23 p.m.", instant},
		{"", "", "8/18/21 3:16:23\u202fPM", instant},
		{"", "", "8/18/2021 12:00 AM", date},
		{"", "", "18-Aug-21", date},
		{"", "", "03.04.2025", "2025-04-03T00:00:00Z"},
		{"", "", "1629299783", instant},
		{"", "", "1629299783000", instant},
		{"", "", "1629299783000000", instant},
		{"", "", "1629299783000000001", "2021-08-18T15:16:23.000000001Z"},
		{"", "", "1629299783.123456789", "2021-08-18T15:16:23.123456789Z"},
		{"", "", "1.629299783E+12", instant},
		{"", "", "-1.5", "1969-12-31T23:59:58.5Z"},
		{"", "America/New_York", "2021-08-18 11:16:23", instant},
		{"", "America/New_York", "2019-03-10 02:30:00", "2019-03-10T07:30:00Z"},
		{"", "America/New_York", "2019-11-03 01:30:00", "2019-11-03T05:30:00Z"},
		{"", "America/New_York", "2019-11-03 01:30:00 EST", "2019-11-03T06:30:00Z"},
		{"", "", "Aug 18, 2021 @ 15:16:23.000", instant},
		{"", "", "[18/Aug/2021:17:16:23 +0200]", instant},
		{"", "", "[Wed Aug 18 15:16:23.5 2021]", "2021-08-18T15:16:23.5Z"},
		{"", "", "20210818-15:16:23:606", "2021-08-18T15:16:23.606Z"},
		{"", "", "20210818171623+0200", instant},
		{"", "", "2021年8月18日 15:16:23", instant},
		{"", "", "18.08.2021 15h16", "2021-08-18T15:16:00Z"},
		{"", "", "2021-08-18 15:16:23 +0000 UTC m=+0.004", instant},
		{"", "Europe/Paris", "2021-08-18 17:16:23 Europe/Paris", instant},
		{"", "", `="2021-08-18"`, date},
		{"", "", "2021-230T15:16:23Z", instant},
		{"", "", "2021-W33-3", date},
		{"", "", "2020-W01", "2019-12-30T00:00:00Z"},
		{"", "", "2021-W01", "2021-01-04T00:00:00Z"},
		{"", "", "2016-W01", "2016-01-04T00:00:00Z"},
		{"", "", "Q3 2021", "2021-07-01T00:00:00Z"},
		{"", "", "2021M08", "2021-08-01T00:00:00Z"},
		{"", "", "2021-08-18T10:16-05:00", "2021-08-18T15:16:00Z"},
		{"", "", "2021-08-18 10:16 -0500", "2021-08-18T15:16:00Z"},
		{"range", "", "2021-08-18 09:00-10:00", "2021-08-18T09:00:00Z"},
		{"range", "", "18.08.2021 23:45 – 00:00", "2021-08-18T23:45:00Z"},
		{"%Y%m%d-%H:%M:%S:%f", "", "20210818-15:16:23:606", "2021-08-18T15:16:23.606Z"},
		{"%Y%m%d%H%M%S%f", "", "20210818151623060", "2021-08-18T15:16:23.06Z"},
		{"%H:%M:%S %3f %-d/%-m/%Y %:z", "", "17:16:23 250 18/8/2021 +02:00", "2021-08-18T15:16:23.25Z"},
		{"%F %T%.f", "", "2021-08-18 15:16:23.5", "2021-08-18T15:16:23.5Z"},
		{"%F_%H-%M-%S_%f", "", "2021-08-18_15-16-23_500000", "2021-08-18T15:16:23.5Z"},
		{"ms", "", "1500", "1970-01-01T00:00:01.5Z"},
		{"excel", "Europe/Paris", "44426.719710648", instant},
		{"dmy", "", "03/04/2025", "2025-04-03T00:00:00Z"},
		{"mdy", "", "03/04/2025", "2025-03-04T00:00:00Z"},
		{"%d/%m/%Y %H:%M:%S", "", "18/8/2021 15:16:23", instant},
		{"%Y%m%d%H%M%S", "", "20210818151623", instant},
		{"%FT%T%z", "", "2021-08-18T17:16:23+02:00", instant},
		{"02 Jan 06 15:04:05", "Europe/Paris", "18 Aug 21 17:16:23", instant},
	} {
		p := newParser(t, c.format, c.zone)
		nanos, err := p.Parse(c.text)
		if got := time.Unix(0, nanos).UTC().Format(time.RFC3339Nano); err != nil || got != c.want {
			t.Errorf("%q as %q: got %s, %v; want %s", c.text, c.format, got, err, c.want)
		}
	}
}

func TestFaults(t *testing.T) {
	for want, texts := range map[error][]string{
		ErrEmpty: {"", "  "},
		ErrSyntax: {"soon", "12:30", "2021-02-30", "2021-08-18 25:00:00", "2021-08-18 15:16:23 CST", "2021-08-18T15:1", "2021-08", "13/13/2021",
			"Aug 18", "2021-Q5", "2021-W53", "2021-366", "20210818T151", "2021-08-18 9:00-10:00 PM", "2021-08-18 15:16:23 Asia/Tokyo"},
		ErrRange:     {"0001-01-01T00:00:00Z", "9999-12-31", "99999999999", "99999999999999999999999", "1e300"},
		ErrAmbiguous: {"03/04/2025", "25-03-04", "2021-08-18 13:00-14:00", "2021-08-18 09:00 - 10:00", "2021-08-18 09:00:00-10:00:00"},
	} {
		for _, text := range texts {
			p := newParser(t, "", "")
			if _, err := p.Parse(text); !errors.Is(err, want) {
				t.Errorf("%q: got %v, want %v", text, err, want)
			}
		}
	}
	for _, format := range []string{"%Q", "nonsense", "15:04"} {
		if _, err := New(format, nil); err == nil {
			t.Errorf("format %q was accepted", format)
		}
	}
}

func TestSurvey(t *testing.T) {
	for want, texts := range map[Habits][]string{
		{Numbers: Millis}:         {"0", "86400000", "1629299783000", "1629299784000"},
		{Numbers: Seconds}:        {"1", "2", "1629299783000"},
		{Numbers: Compact}:        {"20210818", "20210819"},
		{Numbers: SecondsOrExcel}: {"44426.5", "44427"},
		{Order: DayFirst}:         {"03/04/2025", "13/04/2025"},
		{Order: MonthFirst}:       {"03/04/2025", "04/13/2025"},
		{Order: Mixed}:            {"13/04/2025", "04/13/2025"},
		{}:                        {"2025-04-13", "04/04/2025"},
	} {
		var s Survey
		for _, text := range texts {
			s.Add(text)
		}
		if got := s.Habits(); got != want {
			t.Errorf("%q: got %+v, want %+v", texts, got, want)
		}
	}
}

func TestCachedMinutesAgreeWithPackageTime(t *testing.T) {
	random, p := rand.New(rand.NewPCG(1, 1)), newParser(t, "", "Australia/Lord_Howe")
	at := time.Unix(0, 0)
	for i := range 20000 {
		if at = at.Add(time.Duration(random.Int64N(4e10))); i%10 == 0 {
			at = time.Unix(random.Int64N(4e9), random.Int64N(1e9))
		}
		layout := []string{time.RFC3339Nano, "2006-01-02 15:04:05.999999999", "2006-01-02T15:04:05.000Z07:00"}[random.IntN(3)]
		text := at.In(p.zone).Format(layout)
		got, err := p.Parse(text)
		// A repeated local time has two right answers, which print alike.
		if err != nil || time.Unix(0, got).In(p.zone).Format(layout) != text {
			t.Fatalf("%s: got %v, %v", text, time.Unix(0, got), err)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"2021-08-18T15:16:23.5+02:00", "Aug 18, 2021 3:16 PM", "1629299783.5", "18.08.21 15.16.23"} {
		f.Add(seed, "%Y-%m-%d")
	}
	f.Fuzz(func(t *testing.T, text, format string) {
		if custom, err := New(format, nil); err == nil {
			_, _ = custom.Parse(text)
		}
		new(Survey).Add(text)
		p, _ := New("", nil)
		got, err := p.Parse(text)
		if fast, ok := p.iso(text); ok {
			if slow, err := p.parse(text); err != nil || slow != fast {
				t.Fatalf("%q: fast path %d, slow path %d, %v", text, fast, slow, err)
			}
		}
		want, notRFC := time.Parse(time.RFC3339, text)
		if notRFC == nil && want.Format(time.RFC3339Nano) == text && want.Year() > 1678 && want.Year() < 2261 && err == nil && got != want.UnixNano() {
			t.Fatalf("%q: got %d, want %d", text, got, want.UnixNano())
		}
	})
}

func TestDottedDatesWaitForOneThatShowsTheOrder(t *testing.T) {
	var s Survey
	if s.Add("03.04.2025"); !s.Undecided() {
		t.Error("one date that fits both orders has decided")
	}
	if s.Add("03.14.2025"); s.Undecided() || s.Habits().Order != MonthFirst {
		t.Errorf("got %+v", s.Habits())
	}
}

func TestUTCMillisAgreesWithTheLibrary(t *testing.T) {
	check := func(end string) {
		want, err := time.Parse("2006-01-02T15:04:05.000Z", "1970-01-01T00:00"+end)
		valid := err == nil && end[3] == '.' && isDigit(end[4]) // the library also takes a comma and a sign
		if got, ok := utcMillis(jsonscan.Word(end)); ok != valid || ok && got != want.UnixMilli() {
			t.Fatalf("%q gives %d, %t", end, got, ok)
		}
	}
	for millis := range 61_000 {
		check(fmt.Sprintf(":%02d.%03dZ", millis/1000, millis%1000))
	}
	for at := range 8 {
		for b := range 256 {
			end := []byte(":59.999Z")
			end[at] = byte(b)
			check(string(end))
		}
	}
}

func TestFixedZone(t *testing.T) {
	for name, want := range map[string]string{"+05:30": "+05:30", "-0800": "-08:00", "utc+2": "+02:00", "GMT-3:30": "-03:30", "+25": "", "5": "", "+05:3": ""} {
		switch zone := FixedZone(name); {
		case zone == nil && want == "":
		case zone == nil, zone.String() != want, time.Unix(0, 0).In(zone).Format("-07:00") != want:
			t.Errorf("%q: got %v, want %q", name, zone, want)
		}
	}
}

func TestEpochNumbersAgreeWithBigArithmetic(t *testing.T) {
	random, bound := rand.New(rand.NewPCG(3, 4)), big.NewInt(limit*1e9)
	for format, nanos := range map[string]int64{"s": 1e9, "ms": 1e6, "us": 1e3, "ns": 1} {
		p, edge := newParser(t, format, "UTC"), limit*1e9/nanos
		texts := []string{fmt.Sprint(edge - 1), fmt.Sprint(edge), fmt.Sprint(-edge + 1), fmt.Sprint(-edge)}
		for range 5000 {
			text := fmt.Appendf(nil, "%020d%020d", random.Uint64(), random.Uint64())[random.IntN(20):][:1+random.IntN(21)]
			if random.IntN(4) == 0 {
				text[random.IntN(len(text))] = "/:\x00\xb5\xff"[random.IntN(5)] // near the digits, or far enough to carry
			}
			texts = append(texts, string(text))
		}
		for _, text := range texts {
			want, isNumber := new(big.Int).SetString(text, 10)
			if _, read := readNumber(text); read != isNumber {
				t.Fatalf("%q is read as a number: %v", text, read)
			}
			if !isNumber {
				continue
			}
			got, err := p.Parse(text)
			if inRange := want.Mul(want, big.NewInt(nanos)).CmpAbs(bound) < 0; inRange && (err != nil || got != want.Int64()) || !inRange && !errors.Is(err, ErrRange) {
				t.Fatalf("%q in %s gives %d, %v; want %v", text, format, got, err, want)
			}
		}
	}
}
