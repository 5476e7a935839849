package file

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestQuotes(t *testing.T) {
	tabs := func(text string) string { return swap("n;note;v\n"+text, ";", "\t") }
	checkReadings(t, map[string]reading{
		"open and closed far apart": {text: tabs("1;\"open;1\n\n2;plain;2\n3;27\";4\n"), fields: "note;v", rows: []string{`"open|1`, "plain|2", `27"|4`}},
		"on neighbouring lines":     {text: tabs("1;a;\"b\n2;c;d\"\n"), fields: "v", rows: []string{`"b`, `d"`}},
		"trailing tabs":             {text: tabs("1;\"a;1;\n2;b\";2;\n"), fields: "note", rows: []string{`"a`, `b"`}},
		"on one line":               {text: tabs("1;\"a;27\"\n"), fields: "note;v", rows: []string{`"a|27"`}},
		"never closed":              {text: tabs("1;\"a;1\n2;b;2"), fields: "note", rows: []string{`"a`, "b"}},
		"speech":                    {text: tabs("1;\"Hi\" she said;1\n"), fields: "note", rows: []string{`"Hi" she said`}},
		"bars":                      {text: "n|note\n1|\"a\n2|b\"\n", fields: "note", rows: []string{`"a`, `b"`}},
		"a spreadsheet's":           {text: tabs("1;\"a\nb;c\";1\n2;\"\"\"\";\"x\ny\"\n"), fields: "note;v", rows: []string{"a\nb\tc|1", "\"|x\ny"}},
		"strict":                    {text: tabs("1;a;\"b\n2;c;d\"\n"), fields: "v", option: Quote('"'), rows: []string{"b\n2\tc\td"}},
		"none":                      {text: "n,note\n1,\"a\n2,b\"\n3,\"c\"\n", fields: "note", option: Quote(NoQuote), rows: []string{`"a`, `b"`, `"c"`}},
		"single":                    {text: "n,'note'\n" + strings.Repeat("1,'a,''\"b'\n", 9), fields: "note", option: Quote('\''), rows: strings.Fields(strings.Repeat(`a,'"b `, 9))},
		"broken":                    {text: "n,note\n1,\"a\"b\n", fields: "note", bad: []string{"with quote none"}},
	})
}

func TestHeaders(t *testing.T) {
	many := func(row string) string { return strings.Repeat(row, 40) }
	checkReadings(t, map[string]reading{
		"there and back":  {text: "k,a,b\n" + many("x,1,2\n") + "B,K,A\n" + many("2,x,1\n") + "k,a,b\n" + many("x,1,2\n"), fields: "a;b", rows: strings.Fields(strings.Repeat("1|2 ", 120))},
		"wider, narrower": {text: "k,a,b\nx,1,2\nnew,b,a,k\n9,2,1,x\n\ufeff\"b\",\"a\"\n2,1\n", fields: "a;b", rows: []string{"1|2", "1|2", "1|2"}},
		"quoted again":    {text: strings.Repeat("\"a, b \",\"c\"\n"+many("\"x\",\"1\"\n"), 2), fields: "c", rows: strings.Fields(strings.Repeat("1 ", 80))},
		"another table":   {text: "k,a,b\nx,1,2\nb,k\n2,x\n", fields: "a", fails: `data:3: another table starts here, and its header has no column "a"`},
		"values as names": {text: "a,b,n\nb,a,1\na,a,a\n", fields: "a", rows: []string{"b", "a"}},

		"W3C": {text: "#Software: IIS\r\n#Fields: date time n\r\n2025-03-04 09:05:00 1\r\n#Date: x\r\n#Fields: n date time\r\n2 2025-03-04 09:06:00\r\n",
			fields: "date,time@;n", rows: []string{"2025-03-04 09:05:00|1", "2025-03-04 09:06:00|2"}},
		"names by spaces": {text: "#Version: 1.0\n#Fields: a b\n1 x\t2\n", fields: "a;b", rows: []string{"1 x|2"}},
		"hash and space":  {text: "# made by a script\n# a, b\n1, 2\n# a, b\n# the end\n", fields: "a;b", rows: []string{"1|2"}},
		"hash":            {text: "#a\tb\n#7\t2\n", fields: "a;b", rows: []string{"#7|2"}},
		"hash and spaces": {text: "# by numpy\n# a b\n1.5e+00 2\n# the end\n", fields: "b;a", rows: []string{"2|1.5e+00"}},
		"a comment above": {text: "# a b\nb\ta\n2\t1\n", fields: "a", rows: []string{"1"}},
		"hash in a name":  {text: "# of trips,b\n# 1,2\n", fields: "# of trips;b", rows: []string{"# 1|2"}},

		"twice":          {text: "Title\nv,k,v, v\n1,x,2,3\nv,k,v, v\n", fields: "v_3;v_1;v_2", rows: []string{"3|1|2"}},
		"twice and once": {text: "v,v,v_1\n1,2,3\n", fields: "v_1_1;v_2;v_1", rows: []string{"1|2|3"}},
		"second taken":   {text: "v,v_2,v,v\n1,2,3,4\n", fields: "v_1;v_2;v_2_2;v_3", rows: []string{"1|2|3|4"}},
		"which of those": {text: "v,v,v_1\n1,2,3\n", fields: "v", fails: "they are named v_1_1, v_2"},
		"which of two":   {text: "k,v,v\nx,1,2\n", fields: "k;v", fails: "they are named v_1, v_2"},

		"given":             {text: "2025-03-03;5,5\n2025-03-04;7\n", fields: "ts@;v", option: Header("ts", "v"), rows: []string{"2025-03-03 00:00:00|5,5", "2025-03-04 00:00:00|7"}},
		"given and there":   {text: "V\n5\n", fields: "v", option: Header("v"), rows: []string{"5"}},
		"given and another": {text: "when,what\n2025-03-03,5\n", fields: "ts@", option: Header("ts", "v"), rows: []string{"2025-03-03 00:00:00"}, bad: []string{"looks like a header"}},
		"none":              {text: "2025-03-03,5\n2025-03-04,7\n", fields: "ts@", fails: "if it has no header, use the option file.Header"},
		"a log":             {text: "2025-03-03 09:00:01,123 INFO took 12 ms in all\n", fields: "ts@", fails: "file.LinePattern"},
		"carets":            {text: "ts^v\n1^2\n", fields: "ts@", fails: "file.Delimiter"},
	})
}

func TestOddRows(t *testing.T) {
	const day = "2025-03-03 00:00:00"
	checkReadings(t, map[string]reading{
		"short":          {text: "ts,v,ref,memo\n2025-03-03,5,r\n2025-03-03,\"\xe9\"\n2025-03-03\n", fields: "ts@;v", rows: []string{day + "|5", day + "|é"}, bad: []string{"the row has 1"}},
		"short, cut off": {text: "ts,v,ref\n2025-03-03,5,r\n2025-03-03,7", fields: "ts@;v", rows: []string{day + "|5"}, bad: []string{"the row has 2"}},
		"a note":         {text: "k,v\nx,1\nExported by a program\n", fields: "k", rows: []string{"x"}, bad: []string{"the row has 1"}},
		"totals":         {text: "k,ts,v\nx,2025-03-03,5\nx total,,5\n,Grand Total,5\nSumme:\n", fields: "ts@", rows: []string{day}, bad: []string{"total row", "total row", "total row"}},
		"units":          {text: "Title\nts,v,w\nUTC,m/s,m3\n2025-03-03,5,1\n", fields: "ts@", rows: []string{day}, bad: []string{"units row"}},
	})
}

func TestColumnLimit(t *testing.T) {
	var names, members []string
	for i := range mostColumns {
		names = append(names, fmt.Sprint("c", i))
	}
	header := strings.Join(names, ",")
	same(t, readAll(t, picking(write(t, "a", header+"\n"+strings.Repeat(",", mostColumns-1)+"7\n"), "c99999")).values, []string{"7"})
	for _, text := range []string{header + ",more\n", "#fields " + header + ",more\n"} {
		if _, err := tryAll(t, Rows(write(t, "a", text))); !errors.Is(err, ErrTooManyColumns) {
			t.Errorf("got %v", err)
		}
	}

	for _, name := range names[:1001] {
		members = append(members, `"`+name+`":1`)
	}
	columns, err := Rows(write(t, "a", "{"+strings.Join(members, ",")+"}\n")).Columns(t.Context())
	must(t, err)
	same(t, columns, names[:1001])
}

func TestPlainLines(t *testing.T) {
	checkReadings(t, map[string]reading{
		"groups": {text: "a=1 x\r\n\r\nnoise\r\n\xe9 b=2", fields: "n;rest", option: LinePattern(`a=(?P<n>\d) (?P<rest>.*)|(?P<rest>.) b=(?P<n>\d)`),
			rows: []string{"1|x", "2|é"}, bad: []string{"does not match"}},
		"combined": {text: `::1 - jo [03/Mar/2025:10:00:00 +0100] "GET /a?b=\"c HTTP/1.1" 200 12 "-" "An \"agent\"" 0.3` + "\n" + `10.0.0.1 - - [03/Mar/2025:10:00:01 +0100] "\x16\x03" 400 -` + "\n",
			fields: "time@;method;path;status;bytes;agent", option: LinePattern("combined"),
			rows: []string{`2025-03-03 09:00:00|GET|/a?b=\"c|200|12|An \"agent\"`, "2025-03-03 09:00:01|||400|-|"}},
		"syslog": {text: "Mar  3 10:00:00 web sshd[12]: hello: you\n2025-03-03T10:00:00+01:00 web -- MARK --\n<34>1 2025-03-03T10:00:00Z web su - ID47 [a b=\"c\"] hi\n",
			fields: "host;program;pid;message", option: LinePattern("syslog"), rows: []string{"web|sshd|12|hello: you", "web|||-- MARK --", "web|su||hi"}},
		"no such group": {text: "x\n", fields: "levl", option: LinePattern(`(?P<level>.)`), fails: `did you mean "level"`},
	})
	for _, options := range [][]Option{{LinePattern("apache")}, {LinePattern("(?P<a>")}, {LinePattern("syslog"), Header("a")}, {Records("a"), Quote(NoQuote)}, {Year(24)}, {Quote(',')}} {
		if _, err := tryAll(t, Rows(write(t, "a", "")).With(options...)); err == nil {
			t.Errorf("%+v was accepted", Rows().With(options...).req)
		}
	}
}

// TestJumbledTablesAreReadAlikeInAnyBlocks covers the fast path against the slow one, which takes the end of each block.
func TestJumbledTablesAreReadAlikeInAnyBlocks(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	heads := []string{"a,bb,c\n", "# a,bb,c\n", "#fields a,bb,c\n", "a,a,bb\n", "\x00\x00a,bb\n"}
	pieces := []string{"1,2,3\n", "1,2,3\n", "x,y\n", "bb,a,c\n", "BB,a\n", "c,d,a,bb\n", "#fields bb,a\n", "# ", "#", "\"", "\"", ",", "\n", "\r\n", "\x00", "\xe9", "\ufeff", " ", "a", "Total"}
	for i := range 150 {
		text := heads[i%len(heads)]
		for range 60 {
			text += pieces[random.IntN(len(pieces))]
		}
		path := write(t, "data", swap(text, ",", []string{",", "\t"}[i%2]))
		read := func(blockSize int) string {
			s := picking(path, "a", "bb")
			if i%3 == 0 {
				s = picking(path, "bb")
			}
			s.blockSize = blockSize
			d, err := tryAll(t, s)
			return fmt.Sprintf("%q\n%q\n%v\n%v", text, d.values, d.unreadable, err)
		}
		whole := read(0)
		same(t, read(1+random.IntN(40)), whole)
		same(t, strings.Contains(whole, "panic"), false)
	}
}
