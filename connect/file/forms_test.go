package file

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/weir/weir/typesys"
)

const (
	cleanCSV = "ts,city,amount\n2025-03-04 10:15:00,Zürich,1234.5\n2025-03-14 11:00:00,007,-2.25\n"
	first    = `{"ts":"2025-03-04T10:15:00Z","city":"Zürich","amount":1234.5}`
	second   = `{"ts":"2025-03-14T11:00:00Z","city":"007","amount":-2.25}`
	lines    = first + "\n" + second + "\n"
)

func swap(text string, pairs ...string) string { return strings.NewReplacer(pairs...).Replace(text) }

func dates(a, b string) string { return swap(cleanCSV, "2025-03-04", a, "2025-03-14", b) }

func pretty(object string) string {
	return swap(object, "{", "  {\n    ", `,"`, ",\n    \"", `":`, `": `, "}", "\n  }")
}

func savedForms() map[string]string {
	semicolons := swap(cleanCSV, ",", ";", ".", ",")
	return map[string]string{
		"clean":                cleanCSV,
		"byte-order mark":      "\ufeff" + cleanCSV,
		"UTF-16":               utf16LE(swap(cleanCSV, ",", "\t", "\n", "\r\n")),
		"UTF-16 unmarked":      encoded(unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), cleanCSV),
		"Windows-1252":         encoded(charmap.Windows1252, cleanCSV),
		"gzip":                 gzipped("\ufeff" + cleanCSV),
		"gzip members":         gzipped(cleanCSV[:20]) + gzipped(cleanCSV[20:]),
		"zstd":                 zstded(utf16LE(lines)),
		"CRLF":                 swap(cleanCSV, "\n", "\r\n"),
		"CRCRLF":               swap(cleanCSV, "\n", "\r\r\n"),
		"CR":                   swap(cleanCSV, "\n", "\r"),
		"no last line end":     strings.TrimSpace(cleanCSV),
		"blank lines":          "\n" + swap(cleanCSV, "\n", "\n\n  \n,,\n") + "\x1a",
		"bars":                 swap(cleanCSV, ",", "|"),
		"decimal commas":       semicolons,
		"thousands points":     swap(semicolons, "1234", "1.234"),
		"thousands commas":     swap(cleanCSV, "1234.5", `"1,234.5"`),
		"sep line":             "sep=;\r\n" + semicolons,
		"title":                "Sales, March\n\n" + semicolons,
		"padded title":         "Sales,,\nExported,2025-04-01,\n,,\n" + cleanCSV,
		"joined files":         swap(cleanCSV, "5\n2025", "5\n\ufeffts,city,amount\n2025"),
		"header case":          swap(cleanCSV, "ts,city,amount", " TS,City ,AMOUNT"),
		"spaces after commas":  swap(cleanCSV, ",", ", "),
		"trailing delimiters":  swap(cleanCSV, "\n", ",\n"),
		"all quoted":           strings.TrimSuffix(`"`+swap(cleanCSV, ",", `","`, "\n", "\"\n\""), `"`),
		"quoted newline":       swap(cleanCSV, "amount\n", "amount,note\n", "5\n", "5,\"a,\n\"\"b\"\"\"\n"),
		"day first":            dates("04/03/2025", "14/03/2025"),
		"month first":          dates("3/4/2025", "3/14/2025"),
		"month names":          dates("4 Mar 2025", "14 March 2025"),
		"second header":        "ts,city,amount\n2025-03-04 10:15:00,Zürich,1234.5\nAmount,ts,city\n-2.25,2025-03-14 11:00:00,007\n",
		"#fields":              "#separator \\x09\n#fields\t" + swap(cleanCSV, ",", "\t", "amount\n", "amount\n#types\ttime\tstring\tdouble\n") + "#close\t2025\n",
		"comments":             strings.Repeat("# a, b\n#\n", 60) + swap(cleanCSV, "5\n2025", "5\n# checked\n2025"),
		"zeros":                strings.Repeat("\x00", 70_000) + swap(cleanCSV, "5\n2025", "5\n"+strings.Repeat("\x00", 90)+"2025"),
		"JSON zeros":           "\x00\x00" + first + "\n\x00\x00\x00" + second + "\n\x00",
		"JSON Lines":           lines,
		"JSON CRLF":            "\ufeff" + swap(lines, "\n", "\r\n\r\n"),
		"JSON Windows-1252":    encoded(charmap.Windows1252, lines),
		"JSON escapes":         swap(lines, "ü", `\u00fc`, "city", `c\u0069ty`),
		"JSON case and spaces": swap(lines, `"city":`, ` "City" : `),
		"JSON strings":         swap(lines, "1234.5", `"1234.5"`, "-2.25", `" -2,25"`),
		"JSON NaN":             swap(lines, "}", `,"spare":NaN}`),
		"JSON array":           "[" + first + "," + second + "]",
		"JSON array by lines":  "[\n" + first + ",\n" + second + "\n]\n",
		"JSON array pretty":    "[\n" + pretty(first) + ",\n" + pretty(second) + "\n]\n",
		"JSON objects pretty":  pretty(first) + "\n" + pretty(second) + "\n",
	}
}

func TestSavedFormsGiveTheCleanAnswer(t *testing.T) {
	want := []string{"2025-03-04T10:15:00Z|Zürich|1234.5", "2025-03-14T11:00:00Z|007|-2.25"}
	for name, text := range savedForms() {
		t.Run(name, func(t *testing.T) {
			tiny := sales(write(t, "data", text))
			tiny.blockSize = 7
			for _, s := range []*Source[string]{sales(write(t, "data", text)), tiny, sales().Reader("pipe", iotest.OneByteReader(strings.NewReader(text)))} {
				d := readAll(t, s)
				same(t, d.badLines(), nil)
				same(t, d.values, want)
			}
			// With no field named, the header has to be found by its shape.
			var cities []string
			for _, row := range readAll(t, Rows(write(t, "data", text))).values {
				cities = append(cities, row.Get("city").String())
			}
			same(t, cities, []string{"Zürich", "007"})
		})
	}
}

func TestOneInstantInFourSpellings(t *testing.T) {
	for _, ts := range []string{"2021-08-18 15:16:23", "2021-08-18T17:16:23+02:00", "1629299783", "1629299783000"} {
		d := readAll(t, sales(write(t, "a.csv", "ts,city,amount\n,b,2\n"+ts+",a,1\n")))
		same(t, d.values, []string{"2021-08-18T15:16:23Z|a|1"})
		same(t, d.badLines(), []int64{2})
		same(t, d.unreadable[0].Err.Error(), `field "ts": the time is missing`)
	}
}

func TestCutOffJSONLineIsKeptWithTextAndReason(t *testing.T) {
	path := write(t, "a.jsonl", `{"ts":1,"city":"a","amount":1}`+"\n"+`{"ts":2,"ci`+"\n"+`{"ts":3,"city":"a","amount":1}`+"\n")
	d := readAll(t, sales(path))
	same(t, d.values, []string{"1970-01-01T00:00:01Z|a|1", "1970-01-01T00:00:03Z|a|1"})
	same(t, fmt.Sprint(d.unreadable), fmt.Sprintf(`[{%s 2 {"ts":2,"ci invalid JSON: unexpected end of JSON input}]`, path))
}

func TestBrokenRowCostsOnlyItself(t *testing.T) {
	const header, row = "ts,city,amount\n", "1,a,1\n"
	for name, c := range map[string]struct {
		text string
		rows int
		bad  []int64
	}{
		"open quote":           {header + "1,\"a,1\n" + row + row, 2, []int64{2}},
		"open quote, a quoted": {header + "1,\"a,1\n" + row + "1,\"b\",1\n", 2, []int64{2}},
		"two far apart":        {header + "1,\"a,1\n" + strings.Repeat(row, 30) + "1,b\",1\n", 31, []int64{2}},
		"text after a quote":   {header + "1,\"a\"b,1\n" + row, 1, []int64{2}},
		"short and long":       {header + "1,a\n" + row + "1,a,1,x\n", 1, []int64{2, 4}},
		"after quoted newline": {header + "1,\"a\nb\",1\n1,a,x\n", 1, []int64{4}},
		"time out of range":    {header + row + row + "1629299783000,a,1\n", 2, []int64{4}},
		"first JSON line":      {`ty":"a"}` + "\n" + lines, 2, []int64{1}},
		"first JSON line open": {`{"ts":1,` + "\n" + lines, 2, []int64{1}},
		"not an object":        {lines + "[1]\n7\n", 2, []int64{3, 4}},
		"too deep":             {lines + `{"a":` + strings.Repeat("[", 1e5) + "\n" + lines, 4, []int64{3}},
		"array element":        {"[\n" + pretty(first) + ",\n" + pretty(first)[:20] + "\n" + pretty(second) + "\n]", 2, []int64{7}},
	} {
		t.Run(name, func(t *testing.T) {
			for _, size := range []int{0, 5} {
				s := sales(write(t, "data", c.text))
				s.blockSize = size
				d := readAll(t, s)
				same(t, d.badLines(), c.bad)
				same(t, len(d.values), c.rows)
			}
		})
	}
}

func TestAmbiguityNamesPlaceAndSetting(t *testing.T) {
	for name, c := range map[string]struct {
		text    string
		setting Setting
		remedy  Option
		want    string
	}{
		"date":                {"ts,city,amount\n03/04/2025,a,1\n", SettingTimeFormat, TimeFormat("dmy"), "2025-04-03T00:00:00Z|a|1"},
		"serial":              {"ts,city,amount\n45720.5,a,1\n", SettingTimeFormat, TimeFormat("excel"), "2025-03-04T12:00:00Z|a|1"},
		"comma":               {"ts,city,amount\n0,a,\"1,234\"\n", SettingDecimal, Decimal(typesys.DecimalPoint), "1970-01-01T00:00:00Z|a|1234"},
		"point":               {"ts;city;amount\n0;a;1.234\n", SettingDecimal, Decimal(typesys.DecimalComma), "1970-01-01T00:00:00Z|a|1234"},
		"serials and a stray": {"ts,city,amount\n45720.5,a,1\n" + strings.Repeat("45720.5,a,x\n", 10) + "36000,a,x\n", SettingTimeFormat, TimeFormat("excel"), "2025-03-04T12:00:00Z|a|1"},
		"point in JSON":       {`{"amount":"1,5"}` + "\n" + `{"ts":0,"city":"a","amount":"1.234"}`, SettingDecimal, Decimal(typesys.DecimalComma), "1970-01-01T00:00:00Z|a|1234"},
	} {
		t.Run(name, func(t *testing.T) {
			path := write(t, "a.csv", c.text)
			_, err := tryAll(t, sales(path))
			var ambiguous *AmbiguousError
			if !errors.As(err, &ambiguous) || ambiguous.Input != path || ambiguous.Line != 2 || ambiguous.Setting != c.setting {
				t.Fatalf("got %v", err)
			}
			same(t, readAll(t, sales(path).With(c.remedy)).values, []string{c.want})
		})
	}
}

func TestDayAboveTwelveFarDownDecidesTheOrder(t *testing.T) {
	text := "ts,city,amount\n" + strings.Repeat("03/04/2025,a,1\n", 6000) + "13/04/2025,a,1\n"
	for _, s := range []*Source[string]{sales(write(t, "a.gz", gzipped(text))), sales().Reader("pipe", strings.NewReader(text))} {
		same(t, readAll(t, s).values[0], "2025-04-03T00:00:00Z|a|1")
	}
}

func TestOtherEncodingOnRequest(t *testing.T) {
	path := write(t, "a.csv", encoded(charmap.Windows1251, "ts,city,amount\n0,Омск,1\n"))
	same(t, readAll(t, sales(path).With(Encoding(charmap.Windows1251))).values, []string{"1970-01-01T00:00:00Z|Омск|1"})
}

func TestRefusals(t *testing.T) {
	long := gzipped(eventText("ts,city,amount,a,b,c\n", eventCSV, 5000))
	for want, text := range map[string]string{
		"an Excel workbook":              "PK\x03\x04 and so on",
		"nothing but zero bytes":         strings.Repeat("\x00", 5000),
		"binary data":                    strings.Repeat("\x01\x02\x03\x00", 50),
		"the compressed data is cut off": long[:len(long)-500],
		`did you mean "amuont"?`:         swap(cleanCSV, "amount", "amuont"),
		`more than one column "city"`:    "ts,city,city,amount\n",
	} {
		if _, err := tryAll(t, sales(write(t, "data", text))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// FuzzSource checks that any bytes are read alike wherever the blocks end.
func FuzzSource(f *testing.F) {
	for _, text := range savedForms() {
		f.Add(text, uint8(3))
	}
	// Only lines with enough text after them take the fast paths.
	f.Add("a,b,c\n"+strings.Repeat("1,2,3\r\n,,\n ,x,\na,b,c\n1,2\n1,2,3,\n1,2,3,4\n\xe9,,\n1,\xe9,\n\x1a\n4,,\n", 3), uint8(3))
	f.Add(strings.Repeat(`{"a":1,"b":null}`+"\n"+`{"a":"x","b":1.5} `+"\r\n"+`{"a":1}`+"\n"+`{"a":1,"b":2}}`+"\n", 3), uint8(3))
	// A block ends between an element that was cut off and the brace of the next.
	f.Add("[\n  {\n    \"a\": 1\n  },\n  {\n    \"a\": 2\n  {\n    \"a\": 3\n  }\n]\n", uint8(45))
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		path := write(t, "data", text)
		read := func(blockSize int) string {
			s := Rows(path)
			s.blockSize = blockSize
			d, err := tryAll(t, s)
			result := fmt.Sprint(d.values, d.unreadable, err)
			if strings.Contains(result, "panic: ") && !strings.Contains(text, "panic") {
				t.Fatal(result)
			}
			return result
		}
		same(t, read(int(size)+1), read(0))
	})
}

func FuzzRowMaker(f *testing.F) {
	for _, text := range savedForms() {
		f.Add(text)
	}
	// Only lines with enough text after them take the fast paths.
	f.Add("a,b,c\n" + strings.Repeat("1,2,3\r\n\"x,\"\"\", y ,\n1,\xe9,\n\"two\nlines\",,\n", 9) + "c,a,b,d\n" + strings.Repeat("4,5,6,7\n", 20))
	f.Add("a\tb\n" + strings.Repeat("\"1\t2\n3\t4\"\n\"5\"\t6\n", 9))
	f.Add(strings.Repeat(`{"a":1,"A":"\u00e9"}`+"\n"+`{"a":NaN}`+"\n"+`{"b":{"c":[1]}}`+"\n", 3))
	type kept struct {
		row  typesys.Row
		text string
		make func(text string, line int64) typesys.Row
	}
	f.Fuzz(func(t *testing.T, text string) {
		d, _ := tryAll(t, Project(nil, func() Decoder[kept] {
			return func(r *Record, k *kept) error {
				*k = kept{r.Row(), strings.Clone(r.Text()), r.RowMaker()}
				return nil
			}
		}, write(t, "data", text)))
		for _, k := range d.values {
			if got := k.make(k.text, k.row.Line()); !reflect.DeepEqual(got, k.row) {
				t.Fatalf("%q gives %#v later, and %#v at once", k.text, got, k.row)
			}
		}
	})
}
