package file

import (
	"strings"
	"testing"
)

func TestDecimalCommasWithoutAHeader(t *testing.T) {
	cases := map[string]reading{
		"commas":          {text: "a;b,1\nc,2\n", fields: "k;v", option: Header("k", "v"), rows: []string{"a;b|1", "c|2"}},
		"bars in a value": {text: "a|b,1\nc|d,2\n", fields: "v", option: Header("k", "v"), rows: []string{"1", "2"}},
		"quoted":          {text: "\"a;b\",1\n", fields: "k", option: Header("k", "v"), rows: []string{"a;b"}},
	}
	for _, d := range []string{";", "\t", "|"} {
		cases["two by "+d] = reading{text: swap("a;1,5\na;2,5\n", ";", d), fields: "v", option: Header("k", "v"), rows: []string{"1,5", "2,5"}}
		cases["three by "+d] = reading{text: swap("a;1,5;2,5\n", ";", d), fields: "w", option: Header("k", "v", "w"), rows: []string{"2,5"}}
	}
	checkReadings(t, cases)
}

func TestRowsThatStartAsCommentsDo(t *testing.T) {
	const zeek = "#separator \\x09\n#path\tconn\n#fields\tk\tv\n#types\tstring\tcount\na\t1\n#7\t2\n#tag\t3\n#close\t2025-03-03-10-00-00\n#open\tx\n"
	checkReadings(t, map[string]reading{
		"whole":  {text: "# exported today\nk,ts,v\na,2025-03-03,1\n# 2,2025-03-03,2\n# a note\n# a, b, c, d\n# 3,,3,\n", fields: "k;v", rows: []string{"a|1", "# 2|2", "# 3|3"}},
		"short":  {text: "# top\nk,v,memo\na,1,x\n# 2,2\n# well, then\n", fields: "k;v", rows: []string{"a|1", "# 2|2"}},
		"given":  {text: "# top\n# 1,1\na,2\n", fields: "k;v", option: Header("k", "v"), rows: []string{"# 1|1", "a|2"}},
		"Zeek":   {text: zeek, fields: "k;v", rows: []string{"a|1", "#7|2", "#tag|3"}},
		"W3C":    {text: "#Fields: a b c\n1 2 3\n#Date: 2025-03-04 09:05:00\n", fields: "a", rows: []string{"1"}},
		"spaces": {text: "# a b\n1 2\n# end\n", fields: "a;b", rows: []string{"1|2"}},
	})
}

func TestRowsThatSpellAHeader(t *testing.T) {
	checkReadings(t, map[string]reading{
		"all text":      {text: "src,dst\nweb,db\ndst,src\nweb,db\n", fields: "src", rows: []string{"web", "dst", "web"}},
		"first":         {text: "src,dst\ndst,src\nweb1,db2\n", fields: "src", rows: []string{"dst", "web1"}},
		"another name":  {text: "src,dst,via\na,b,c\nsrc,dst,web\na,b,c\n", fields: "via", rows: []string{"c", "web", "c"}},
		"some numbers":  {text: "src,dst\nweb,7\nweb,db\ndst,src\n", fields: "src", rows: []string{"web", "web", "dst"}},
		"no number":     {text: "src,dst,n\na,b,1\ndst,src,\na,b,2\n", fields: "src", rows: []string{"a", "dst", "a"}},
		"same order":    {text: "src,dst\nweb,db\n\"SRC\",\"DST\"\nweb,db\n", fields: "src", rows: []string{"web", "web"}},
		"another file":  {text: "src,dst\nweb,db\n\ufeffdst,src\ndb,web\n", fields: "src", rows: []string{"web", "web"}},
		"no rows above": {text: "k,v\nv,k\n1,x\n", fields: "k", rows: []string{"x"}},
	})
	cases := map[string]reading{}
	for _, v := range []string{"1", "-1,5", "1.234,5", "$5", "12 ms", "2025-03-03", "12/31/2025 9:00", "Mar 3 10:00:00", "9:30"} {
		cases[v] = reading{text: swap("k;v\nx;?\nx;\nv;k\n"+strings.Repeat("?;x\n", 5), "?", v), fields: "k", rows: strings.Split("xxxxxxx", "")}
	}
	checkReadings(t, cases)
}

func TestShortLastRowWithoutItsEnd(t *testing.T) {
	const cutOff = "but the row has"
	checkReadings(t, map[string]reading{
		"as the others":  {text: "ts,v,a,b\n2025-03-03,5\n2025-03-03,7", fields: "v", rows: []string{"5", "7"}},
		"not UTF-8":      {text: "k,v,a\nx,5\n\xe9,7", fields: "k;v", rows: []string{"x|5", "é|7"}},
		"some are whole": {text: "k,v,a\nx,1,y\nx,5\nx,7", fields: "v", rows: []string{"1", "5"}, bad: []string{cutOff}},
		"shorter":        {text: "k,v,a,b\nx,5,y\nx,7", fields: "v", rows: []string{"5"}, bad: []string{cutOff}},
		"alone":          {text: "k,v,a\nx,7", fields: "v", bad: []string{cutOff}},
	})
}

func TestLaterDocumentsWithoutRecords(t *testing.T) {
	const page = `{"data":[{"v":1}]}` + "\n"
	cases := map[string]reading{
		"empty page":  {text: page + `{"data":[]}` + page, fields: "v", option: Records("data"), rows: []string{"1", "1"}},
		"first":       {text: `{"error":"x"}` + page, fields: "v", option: Records("data"), fails: `no JSON array at "data"`},
		"in an array": {text: "[" + page + `,{"error":"x"}]`, fields: "v", option: Records("data"), fails: `data:2: this document has no JSON array`},
	}
	for _, other := range []string{`{"data":{"v":1}}`, `{"error":"rate limit"}`, `{"data":null,"errors":[{}]}`, "Too Many Requests", `"no"`, "429"} {
		cases[other] = reading{text: page + page + other + "\n" + page, fields: "v", option: Records("data"), fails: `data:3: this document has no JSON array at "data"`}
	}
	checkReadings(t, cases)
}
