package file

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
)

func column(times ...string) string { return "ts;v\n" + strings.Join(times, ";1\n") + ";1\n" }

func TestNumbersThatAreNoEpochTimes(t *testing.T) {
	cases := map[string]reading{
		"small seconds": {text: column("0", "2000"), fields: "ts@", rows: []string{"1970-01-01 00:00:00", "1970-01-01 00:33:20"}},
		"seconds":       {text: column("1701011200"), fields: "ts@", rows: []string{"2023-11-26 15:06:40"}},
		"milliseconds":  {text: column("20250303101529606"), fields: "ts@", rows: []string{"2025-03-03 10:15:29.606"}},
		"float years":   {text: column("2022.0", "2022.5"), fields: "ts@", fails: "is ambiguous"},
		"weeks":         {text: column("202452", "202453", "202501"), fields: "ts@", fails: "a week or a quarter"},
		"quarters":      {text: column("20244", "20251"), fields: "ts@", fails: "a week or a quarter"},
		"JSON years":    {text: `{"ts":1999}`, fields: "ts@", fails: "(format %Y)"},
		"asked for":     {text: column("1741000000000", "1741000002"), fields: "ts@", option: TimeFormat("ms"), rows: []string{"2025-03-03 11:06:40", "1970-01-21 03:36:40.002"}},
	}
	for format, c := range map[string][2]string{
		"%Y": {"1850", "1850-01-01 00"}, "%Y%m": {"202411", "2024-11-01 00"}, "%y%m%d": {"050331", "2005-03-31 00"},
		"%Y%m%d%H": {"2025030315", "2025-03-03 15"}, "%d%m%Y": {"31032025", "2025-03-31 00"}, "%Y%j": {"2025062", "2025-03-03 00"},
		"%y%m%d%H%M": {"2503031500", "2025-03-03 15"}, "%y%m%d%H%M%S": {"250303150000", "2025-03-03 15"},
	} {
		cases[format] = reading{text: column(c[0]), fields: "ts@", fails: "(format " + format + ")"}
		cases[format+" given"] = reading{text: column(c[0]), fields: "ts@", option: TimeFormat(format), rows: []string{c[1] + ":00:00"}}
	}
	units := []string{"seconds", "milliseconds", "microseconds", "nanoseconds"}
	for i, usual := range units {
		for j, stray := range units {
			if at := func(unit int) string { return "1741000000" + strings.Repeat("000", unit) }; i != j {
				cases[stray+" among "+usual] = reading{text: column(at(j), at(i), at(i)), fields: "ts@",
					rows: []string{"2025-03-03 11:06:40", "2025-03-03 11:06:40"}, bad: []string{fmt.Sprintf("%q looks like %s", at(j), stray)}}
			}
		}
	}
	checkReadings(t, cases)
}

func TestRangesMonthsAndYears(t *testing.T) {
	const isRange = "may be a range"
	checkReadings(t, map[string]reading{
		"hours":        {text: column("2025-03-03 09:00-10:00", "2025-03-03 10:00-11:00"), fields: "ts@", fails: isRange},
		"one range":    {text: column("03.03.2025 00:00-00:15"), fields: "ts@", fails: isRange},
		"ranges in T":  {text: column("2025-03-03T09:00-09:30", "2025-03-03T09:30-10:00"), fields: "ts@", fails: isRange},
		"packed range": {text: column("2025-03-03 0900-1000", "2025-03-04 0900-1000"), fields: "ts@", fails: isRange},
		"range starts": {text: column("2025-03-03 23:00-00:00"), fields: "ts@", option: TimeFormat("range"), rows: []string{"2025-03-03 23:00:00"}},
		"Hawaii":       {text: column("2025-03-03 09:00-10:00", "2025-03-03 11:00-10:00"), fields: "ts@", rows: []string{"2025-03-03 19:00:00", "2025-03-03 21:00:00"}},
		"ISO offset":   {text: column("2025-03-03T04:00-05:00"), fields: "ts@", rows: []string{"2025-03-03 09:00:00"}},
		"midnights":    {text: column("2025-03-03 00:00-05:00", "2025-04-03 00:00-04:00"), fields: "ts@", rows: []string{"2025-03-03 05:00:00", "2025-04-03 04:00:00"}},

		"months":         {text: column("2024-11", "Dec 2024", "01/2025"), fields: "ts@", rows: []string{"2024-11-01 00:00:00", "2024-12-01 00:00:00", "2025-01-01 00:00:00"}},
		"cut-off dates":  {text: column("2024-11-05", "2024-11-06", "2024-11", "Nov 7"), fields: "ts@", rows: []string{"2024-11-05 00:00:00", "2024-11-06 00:00:00"}, bad: []string{"not a time", "not a time"}},
		"no year":        {text: column("Dec 31 23:59:58"), fields: "ts@", fails: "it has no year; use the option file.Year"},
		"no year in it":  {text: column("31/12"), fields: "ts@", option: TimeFormat("%d/%m"), fails: "file.Year"},
		"year by number": {text: column("12-31 23:00:00.5", "01-02 01:00:00"), fields: "ts@", option: Year(2023), rows: []string{"2023-12-31 23:00:00.5", "2024-01-02 01:00:00"}},
		"year turns": {text: column("Dec 31 23:59:58", "Jan  1 00:00:02", "Dec 31 23:59:59", "Jan  1 00:00:03", "Feb 29 10:00:00", "Nov  5 10:00:00", "Feb  1 10:00:00"),
			fields: "ts@", option: Year(2023), rows: []string{"2023-12-31 23:59:58", "2024-01-01 00:00:02", "2023-12-31 23:59:59", "2024-01-01 00:00:03",
				"2024-02-29 10:00:00", "2024-11-05 10:00:00", "2025-02-01 10:00:00"}},
		"newest first": {text: column("Jan 2 10:00", "Jan 1 10:00", "Dec 31 10:00"), fields: "ts@", option: Year(2025),
			rows: []string{"2025-01-02 10:00:00", "2025-01-01 10:00:00", "2024-12-31 10:00:00"}},
	})
}

func TestTimeFromSeveralColumns(t *testing.T) {
	want := []string{"2025-03-04 09:05:00"}
	checkReadings(t, map[string]reading{
		"date and clock": {text: "Title\nDate,v,Time\n2025-03-04,1,09:05\n2025-03-04,1,\n", fields: "date, time@", rows: want, bad: []string{"the time is missing"}},
		"day first":      {text: "d,t\n04/03/2025,9:05 AM\n14/03/2025,9:05 PM\n", fields: "d,t@", rows: append(want, "2025-03-14 21:05:00")},
		"numbers":        {text: "y,m,d,h,min\n2025,3,4,9.0,5\n", fields: "y,m,d,h,min@", rows: want},
		"hours":          {text: "d,h\n20250304,9\n20250304,24\n", fields: "d,h@", rows: []string{"2025-03-04 09:00:00", "2025-03-05 00:00:00"}},
		"packed clock":   {text: "y,m,d,t\n2025,3,4,905\n2025,3,4,5\n", fields: "y,m,d,t@", rows: append(want, "2025-03-04 00:05:00")},
		"months":         {text: "y,m\n2025,March\n2025,4\n", fields: "y,m@", rows: []string{"2025-03-01 00:00:00", "2025-04-01 00:00:00"}},
		"short year":     {text: "y,m,d\n25,03,04\n", fields: "y,m,d@", fails: "its year may be first"},
		"by a pattern":   {text: "y,j\n2025,063\n", fields: "y,j@", option: TimeFormat("%Y %j"), rows: []string{"2025-03-04 00:00:00"}},
		"JSON":           {text: `{"on":{"day":"2025-03-04"},"at":"09:05"}`, fields: "on.day,at@", rows: want},
		"that very name": {text: "a,b,\"a,b\"\n2020-01-01,1,2025-03-04 09:05\n", fields: "a,b@", rows: want},
		"named dmy":      {text: "day,month,year,t\n4,3,2025,9:05\n4,3,25,9:05\n", fields: "day,month,year,t@", rows: append(want, want...)},
		"named mdy":      {text: "Month,DayOfMonth,Year,t\n3,4,2025,9:05\n", fields: "Month,DayOfMonth,Year,t@", rows: want},
		"named ydm":      {text: "y,d,m,t\n2025,4,3,9:05\n", fields: "y,d,m,t@", rows: want},
		"unnamed":        {text: "a,b,c\n4,3,2025\n", fields: "a,b,c@", fails: "may be day first"},
		"midnight": {text: "d,t\n2025-03-04 00:00:00,09:05:00\n2025-03-04T00:00:00.000,1900-01-01 09:05:00\n4 Mar 2025 12:00:00 AM,9:05 AM\n2025-03-04 0:00,0 days 09:05:00\n",
			fields: "d,t@", rows: slices.Repeat(want, 4)},
		"two clocks":     {text: "d,t\n2025-03-04 10:00:00,09:05\n2025-03-04 12:00:00,09:05\n", fields: "d,t@", bad: []string{"not a time", "not a time"}},
		"a zone":         {text: "d,z\n2025-03-04 00:00:00,-09:05\n", fields: "d,z@", rows: want},
		"a part missing": {text: "date,tme\n2025-03-04,09:05\n", fields: "date,time@", fails: `no column "time"; did you mean "tme"`},
	})
}

// TestRepeatedHourFollowsRowOrder writes known instants as local times, and wants them back.
func TestRepeatedHourFollowsRowOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	series := func(turn time.Time, step, reach time.Duration, copies int) (times []time.Time) {
		for at := turn.Add(-reach); at.Before(turn.Add(reach)); at = at.Add(step) {
			times = append(times, slices.Repeat([]time.Time{at}, copies)...)
		}
		return times
	}
	for name, at := range map[string]string{"Europe/Berlin": "2024-10-27T01:00:00Z", "America/New_York": "2024-11-03T06:00:00Z", "Australia/Lord_Howe": "2024-04-06T15:00:00Z"} {
		zone, err := time.LoadLocation(name)
		must(t, err)
		turn, err := time.Parse(time.RFC3339, at)
		must(t, err)
		quarters, jittery := series(turn, 15*time.Minute, 2*time.Hour, 1), series(turn, 45*time.Second, 80*time.Minute, 1)
		for i := range jittery {
			jittery[i] = jittery[i].Add(-time.Duration(random.IntN(70)) * time.Second)
		}
		falling := slices.Clone(quarters)
		slices.Reverse(falling)
		cases := map[string][]time.Time{
			"quarters": quarters, "newest first": falling, "jittery": jittery, "one meter after another": slices.Repeat(quarters, 3),
			"meters side by side": series(turn, 10*time.Minute, 2*time.Hour, 2), "hours": series(turn, time.Hour, 6*time.Hour, 1),
		}
		if name == "Australia/Lord_Howe" {
			cases["hours"] = series(turn, 30*time.Minute, 3*time.Hour, 1) // its clocks go back by half an hour
		}
		for kind, times := range cases {
			t.Run(name+"/"+kind, func(t *testing.T) {
				layout := []string{time.DateTime, "02.01.2006 15:04:05"}[len(times)%3%2]
				var local, want []string
				for _, at := range times {
					local, want = append(local, at.In(zone).Format(layout)), append(want, at.Format(time.DateTime))
				}
				d, err := everyWay(t, column(local...), []string{"ts@"}, Zone(zone))
				must(t, err)
				same(t, d.values, want)
				same(t, d.source.Warnings(), nil)
			})
		}
	}
}

func TestRepeatedHourThatOrderCannotSettleIsReported(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	must(t, err)
	for name, c := range map[string]struct{ local, utc string }{
		"one pass":         {"01:30 02:20 03:10", "23:30 00:20 02:10"},
		"ends within":      {"01:30 02:20", "23:30 00:20"},
		"sorted as text":   {"01:30 02:00 02:00 02:30 02:30 03:00", "23:30 00:00 00:00 00:30 00:30 02:00"},
		"three passes":     {"00:30 01:00 01:30 02:40 02:10 02:40 02:10 03:00 03:30", "22:30 23:00 23:30 00:40 01:10 01:40 00:10 02:00 02:30"},
		"no order":         {"05:00 01:00 02:40 04:00 02:10 00:10 06:00 01:00 07:00", "04:00 23:00 00:40 03:00 00:10 22:10 05:00 23:00 06:00"},
		"two for the hour": {"01:00 01:00 02:00 02:00 02:00 02:00 03:00 03:00", "23:00 23:00 00:00 00:00 01:00 01:00 02:00 02:00"},
	} {
		t.Run(name, func(t *testing.T) {
			d, err := everyWay(t, column(strings.Split("2024-10-27 "+swap(c.local, " ", ",2024-10-27 "), ",")...), []string{"ts@"}, Zone(berlin))
			must(t, err)
			var clocks []string
			for _, v := range d.values {
				clocks = append(clocks, v[11:16])
			}
			same(t, strings.Join(clocks, " "), c.utc)
			if warnings := d.source.Warnings(); len(warnings) != 1 || !strings.Contains(warnings[0], "occurs twice in Europe/Berlin") {
				t.Errorf("got the warnings %q", warnings)
			}
		})
	}
}
