package expr

import (
	"errors"
	"slices"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/weir/weir/internal/timeparse"
	"github.com/weir/weir/typesys"
)

func newYork(t *testing.T) *time.Location {
	zone, err := time.LoadLocation("America/New_York")
	if err != nil {
		t.Fatal(err)
	}
	return zone
}

func TestTwoTimesCompareAsTimes(t *testing.T) {
	for _, c := range [][3]string{
		{"9/20/2024", "10/14/2024", "true"}, {"12/20/2024", "1/15/2025", "true"}, {"31.01.2025", "01.02.2025", "true"}, {"3 Mar 2025", "1 Apr 2025", "true"},
		{"2025-03-03T11:00:00+02:00", "2025-03-03T10:00:00Z", "true"}, {"2025-03-03T09:00:00", "2025-03-03 10:00:00", "true"}, {"12/20/2024", "2025-01-01", "true"},
		{"2025-03-03T10:00:00Z", "2025-03-03T10:00:00.5Z", "true"}, {"2025-3-9", "2025-3-10", "true"}, {"2025-03-03", "9999-12-31", "true"}, {"12/31/1500", "1/13/2025", "true"},
		{"9:30", "10:15", "true"}, {"11:00 AM", "1:00 PM", "true"}, {"12:10 am", "1:00:00.5 am", "true"}, {"9/3/2024", "10/14/2024", "true"}, {"9/9/2024", "1/2/2025", "true"},
		{"03/04/2025", "04/03/2025", "!ambiguous"}, {"03/04/2025", "2025-03-20", "!ambiguous"}, {"10-11-12", "11-11-13", "!ambiguous"},
		{"2025-03-03", "soon", `!field "b": "soon" is not a time`}, {"2025-03-03", "-", "false"}, {"2025-03-03", "10:00", "!cannot be compared"},
		{"Mar 2025", "Apr 2025", "true"}, {"12/2024", "1/2025", "true"}, {"Q4 2024", "Q1 2025", "true"}, {"2011-12", "2012-13", "true"},
		{"1.2.10", "1.2.9", "true"}, {"0000-00-00", "2025-03-03", "true"}, {"a1-b2", "a1-b3", "true"},
	} {
		row := `{"a":"` + c[0] + `","b":"` + c[1] + `"}`
		expectValues(t, new(Scope), row, map[string]string{"a < b": c[2], "b >= a": c[2]})
	}
	expectValues(t, new(Scope), `{"a":"2025-03-03T11:00:00+01:00","b":"2025-03-03 10:00","c":"03/04/2025","d":"04/03/2025","e":"3/4/2025","at":"9:30"}`, map[string]string{
		"a == b": "true", "c == d": "false", "c == e": "true", "a != at": "true", `at < "10:00"`: "true", `"10:00" > trim(at)`: "true",
		`time(c, "dmy") > time(d, "dmy")`: "true", `date(a) < time(c, "mdy")`: "true", `c > "2025-01-01"`: "!ambiguous", `a < "9999-12-31"`: "true",
	})
	expectValues(t, new(Scope), `{"a":"Dec 31 23:59:58","b":"Jan  1 00:00:02","n":"1,234"}`, map[string]string{"a != b": "true", "a < b": "!no year", "a == n": "false"})
	expectValues(t, &Scope{TimeFormat: "mdy"}, `{"a":"03/04/2025","b":"04/03/2025"}`, map[string]string{"a < b": "true", "(b - a) / 86400": "30"})
	expectValues(t, &Scope{TimeFormat: "%Y%m%d"}, `{"a":"9/20/2024","b":"10/14/2024"}`, map[string]string{"a < b": "true"})
}

func TestUnreadTimesAreNotOrderedAsText(t *testing.T) {
	const unread = "!the order of its text would be wrong"
	for _, c := range [][3]string{
		{"9/20/2024 9:00 PDT", "10/14/2024 9:00 PDT", "true"}, {"2024-03-01 9:00 EST", "2024-03-01 10:00 EST", "true"}, {"9:00 CEST", "10:00 CEST", "true"},
		{"9/3/2024 9:00 PDT", "10/14/2024 9:00 PDT", "true"}, {"3/4/2024 9:00 PDT", "4/3/2024 9:00 PDT", "!ambiguous"},
		{"2024-03-01 9:00 EST", "2024-03-01 10:00 PST", "!which has no"}, {"2024-03-01 9:00 EST", "2024-03-01 15:00", "!which has no EST"},
		{"9/20", "10/14", unread}, {"9-20", "10-14", unread}, {"20.9.", "14.10.", unread}, {"2024-9", "2024-10", unread}, {"Mar 3", "Apr 3", unread},
		{"20. März 2024", "14. Okt 2024", unread}, {"20 de marzo de 2024", "14 de octubre de 2024", unread}, {"März 2024", "Okt 2024", unread},
		{"Mi., 20. März 2024", "Mo., 14. Okt 2024", unread}, {"9am", "10am", unread}, {"9:00 Uhr", "10:00 Uhr", unread}, {"9h30", "10h30", unread},
		{"03/04/2025", "soon", "!ambiguous"}, {"0000-00-00 00:00:00", "2025-03-03 10:00:00", "true"},
		{"Room 10", "Room 9", "true"}, {"Market 10", "Market 9", "true"}, {"00:11:22:33:44:55", "00:11:22:33:44:56", "true"}, {"10.0.0.1", "9.0.0.1", "true"},
		{"12 Main St", "9 Main St", "true"}, {"03-15", "10-14", "true"},
	} {
		expectValues(t, new(Scope), `{"a":"`+c[0]+`","b":"`+c[1]+`"}`, map[string]string{"a < b": c[2], "b >= a": c[2], "a == a": "true"})
	}
	expectValues(t, new(Scope), `{"a":"9/20","b":"10/14"}`, map[string]string{`a < "10/14"`: "!is not a time", `a == "9/20"`: "true", "a != b": "true"})
}

func TestTheYearReachesEveryField(t *testing.T) {
	expectValues(t, &Scope{Year: 2024}, `{"a":"Mar 3 10:00:00","b":"Apr 3 10:00:00","c":"9/20","d":"10/14","e":"Feb 29","f":"Mar 2023","g":"03.04"}`, map[string]string{
		"a < b": "true", "(b - a) / 86400": "31", "year(a)": "2024", "c < d": "true", "e < a": "true", "f < e": "true", `a < "Apr 1"`: "true", `date(time(g, "%d.%m"))`: `"2024-04-03"`,
	})
	expectFolds(t, &Scope{Year: 2024}, []foldCase{{"Mar 3 10:00:00|Apr 3 10:00:00", "max(v)", `"2024-04-03T10:00:00Z"`}})

	q, err := (&Scope{Year: 2024}).CompileSequence("year(a)", nil, "")
	if err != nil {
		t.Fatal(err)
	}
	if got := outcome(q.Eval(Recent{rowOf(t, `{"a":"Mar 3 10:00:00"}`)}, nil)); got != "2024" {
		t.Errorf("in a sequence the year is %s", got)
	}
}

func TestEpochNumbersBesideDates(t *testing.T) {
	for _, epoch := range []string{`1741000000`, `"1741000000.0"`, `1741000000000`, `"1741000000000000"`, `1741000000000000000`} {
		expectValues(t, new(Scope), `{"e":`+epoch+`,"ts":"2025-03-03T11:06:41Z","same":"2025-03-03 11:06:40","at":"9:30"}`, map[string]string{
			"e < ts": "true", "ts <= e": "false", "e == same": "true", "e - ts": "-1", "ts - e": "1", "min(e, ts)": `"2025-03-03T11:06:40Z"`, "e - at": "!cannot be compared", "e < at": "!is not a number",
		})
	}
	for _, number := range []string{"5", "2025", "20250303", "2025030311", "20250303110640"} {
		expectValues(t, new(Scope), `{"e":`+number+`,"ts":"2025-03-03T11:06:41Z"}`, map[string]string{"e < ts": "!is not a number", "e - ts": "!cannot be compared"})
	}
}

func TestTheEventTimeIsAsItsSourceReadIt(t *testing.T) {
	scope := &Scope{TimeField: "ts", TimeIsParsed: true}
	e, err := scope.CompileCondition("ts < due and due - ts == 86400")
	if err != nil || !scope.ReadsTime() {
		t.Fatal(err, scope.ReadsTime())
	}
	parsed := typesys.IntValue(time.Date(2025, 3, 4, 0, 0, 0, 0, time.UTC).UnixNano())
	if holds, err := e.MatchFields([]typesys.Value{typesys.TextValue("03/04/2025"), typesys.TextValue("2025-03-05"), parsed}); !holds || err != nil {
		t.Errorf("got %v, %v", holds, err)
	}
}

func TestTimeFunctions(t *testing.T) {
	expectValues(t, &Scope{Zone: newYork(t)}, `{"t":"2025-01-01T03:04:05.25Z","local":"2024-12-31 22:00","n":1735700645,"from":"9:30","to":"5:00 pm","date":"x"}`, map[string]string{
		"year(t)": "2024", "month(t)": "12", "day(t)": "31", "hour(t)": "22", "minute(t)": "4", "second(t)": "5", "weekday(t)": "2", "hour(n)": "22",
		"date(t)": `"2024-12-31"`, "date": `"x"`, `strftime(t, "%a %H:%M %z")`: `"Tue 22:04 -0500"`, "time(n)": `"2024-12-31T22:04:05-05:00"`, "date(absent)": "null",
		"t - local": "245.25", "epoch(t)": "1735700645.25", "time(n) - local": "245", `local - "2024-12-31"`: "79200", "(to - from) / 3600": "7.5", "hour(to)": "17",
		"t - absent": "null", "t - n": "0.25", "t + 1": "!is not a number", "day(to)": "!has no date", `strftime(t, "2006")`: "!pattern in quotes",
		"min(t, local)": `"2024-12-31T22:00:00-05:00"`, "max(t, local) - local": "245.25", `time(t, "%Q")`: "!time format",
	})
}

func TestAggregatesOfTimes(t *testing.T) {
	dates := "9/20/2024|10/14/2024||1/15/2025|12/20/2024"
	expectFolds(t, new(Scope), []foldCase{
		{dates, "max(v)", `"2025-01-15T00:00:00Z"`}, {dates, "min(v)", `"2024-09-20T00:00:00Z"`}, {dates, "(max(v) - min(v)) / 86400", "117"}, {dates, "argmax(row, v)", "3"},
		{"2025-03-03|9999-12-31", "max(v)", `"9999-12-31T00:00:00Z"`}, {"2025-03-03|9999-12-31", "argmax(row, v)", "1"}, {"9:30|10:15:00.5", "max(v)", `"10:15:00.5"`},
		{"03/04/2025", "max(v)", "!ambiguous"}, {"03/04/2025", "argmin(row, v)", "!ambiguous"}, {"5|2025-03-03", "max(v)", "!max(v): numbers, dates"},
		{"1.2.10", "max(v)", "!is not a number"}, {dates, "max(v) + sum(v)", "!is not a number"},
	})
	expectFolds(t, &Scope{Zone: newYork(t), TimeField: "v"}, []foldCase{
		{"2025-03-03T10:00:00Z|2025-03-03T11:30:00+02:00", "max(v)", `"2025-03-03T05:00:00-05:00"`}, {"2025-07-03T10:00:00+02:00", "min(v)", `"2025-07-03T04:00:00-04:00"`},
		{"2025-03-03 10:00|2025-03-03 09:00", "min(v)", `"2025-03-03 09:00"`}, {"2025-03-03 10:00|2025-03-03T14:00:00Z", "max(v) - min(v)", "3600"},
		{"1741000000000|1741000005000", "max(v) - min(v)", "5000"}, {"1741000000", "time(max(v))", `"2025-03-03T06:06:40-05:00"`}, {"2025-03-03 10:00", "hour(max(v))", "10"},
	})
}

func TestRanksAreATotalOrder(t *testing.T) {
	best := []string{
		"1e30", "18446744073709551615", "18446744073709551614", "$1,200.50", "10", "9", "0.10000000000000000001", "0.1", "(3)", "10:15", "9:30",
		"9999-12-31", "1/15/2025", "2024-12-20T10:00:00Z", "2024-12-20T11:00:00+02:00", "9/20/2024", "zebra", "2024-13-45", "1.2.10", "03/04/2025", "NA",
	}
	for i, x := range best {
		for j, y := range best {
			if got, _ := new(Scope).Ranking("v")(typesys.TextValue(x), typesys.TextValue(y)); got != slices.Compare([]int{i}, []int{j}) {
				t.Errorf("%s against %s is %d", x, y, got)
			}
		}
	}
	x, y := typesys.TextValue("03/04/2025"), typesys.TextValue("04/03/2025")
	if _, err := new(Scope).Ranking("day")(x, y); !errors.Is(err, timeparse.ErrAmbiguous) {
		t.Errorf("got %v", err)
	}
	if order, err := (&Scope{TimeFormat: "dmy"}).Ranking("day")(x, y); order >= 0 || err != nil {
		t.Errorf("got %d, %v", order, err)
	}
}
