package expr

import (
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/typesys"
)

func TestAmounts(t *testing.T) {
	const refused, unclear = "!is not a number", "!ambiguous"
	for text, want := range map[string]string{
		"$1,200.50": "1200.5", "($300.00)": "-300", "- $20.25": "-20.25", "$-5": "-5", "-$.50": "-0.5", "$ (5)": "-5", "(1,200.5)": "-1200.5", "12.50-": "-12.5",
		"1.200,50 €": "1200.5", "(3,5 €)": "-3.5", "−€7": "-7", "+£3": "3", "R$ 9,90": "9.9", "USD 12": "12", "12 EUR": "12", "$5 USD": "5", "Rs.500": "500",
		"$1,200": "1200", "$3.459": "3.459", "€1.200": unclear, "1,200 kg": unclear, "1.250 kg": "1.25", "45%": "45", "-3.5 °C": "-3.5", "12ms": "12",
		"80 km/h": "80", "7 µg/m³": "7", "230V": "230", "512 B": "512", " 5 ": "5", "5.": "5", "+.5": "0.5", "1e3 kWh": "1000",
		`\N`: "null", "None": "null", " - ": "null", "<NA>": "null", "NA": "null",
		"12abc": refused, "3rd": refused, "1.2M": refused, "5k": refused, "2B": refused, "12A": refused, "65+": refused, "(5": refused, "5)": refused,
		"--5": refused, "-(5)": refused, "$": refused, "kg 5": refused, "$5 kg": refused, "5-10": refused, "<5": refused, "1h30m": refused, "1e999": refused,
	} {
		n, err := plainNumberOf(typesys.TextValue(text))
		if got := outcome(n.Value(), err); !fits(got, want) {
			t.Errorf("%q is %s, want %s", text, got, want)
		}
	}
	if n, err := plainNumberOf(typesys.TextValue("1.200 €").WithDecimal(typesys.DecimalComma)); err != nil || n != intOf(1200) {
		t.Errorf("with a decimal comma: %v, %v", n.Value(), err)
	}
}

func TestAColumnKeepsToOneUnit(t *testing.T) {
	expectFolds(t, new(Scope), []foldCase{
		{"$1,200.50|($300.00)|- $20.25|0", "sum(v)", "880.25"}, {"9 ms|10ms", "max(v)", "10"}, {"5%|7%", "sum(v > 6)", "1"},
		{"$1|€1", "sum(v)", `!field "v" has numbers in two different units, "$" and "€"`}, {"900 ms|2 s", "argmax(row, v)", "!two different units"},
		{"1 KB|1 MB", "sum(trim(v))", "!two different units"}, {"1 KB|1 MB", "distinct(v)", "2"},
	})
	expectValues(t, new(Scope), `{"a":"$9","b":"$10.00","c":"10","kg":"10 kg","lb":"10 lb","seat":"12A","other":"12C"}`, map[string]string{
		"a < b": "true", "b == c": "true", "kg == lb": "false", "kg == c": "false", "kg < lb": "!two different units", "seat < other": "true",
	})
}

func TestTwoUnitsGiveOneErrorWhateverTheTiming(t *testing.T) {
	compile := func() (*Scope, func(string) error) {
		scope := new(Scope)
		e, err := scope.CompileCondition("v > 0")
		if err != nil {
			t.Fatal(err)
		}
		return scope, func(cell string) error {
			_, err := e.MatchFields([]typesys.Value{typesys.TextValue(cell)})
			return err
		}
	}
	const want = `field "v" has numbers in two different units, "$" and "€"`
	for range 100 {
		_, read := compile()
		var faults [2]error
		var readers sync.WaitGroup
		for i, cell := range []string{"$1", "€1"} {
			readers.Go(func() { faults[i] = read(cell) })
		}
		readers.Wait()
		if err := errors.Join(faults[:]...); !errors.Is(err, typesys.ErrAmbiguousNumber) || err.Error() != want {
			t.Fatalf("got %v", err)
		}
	}
	first, read := compile()
	resumed, readOn := compile()
	err := read("€1")
	saved, saveErr := codec.Marshal(*first.Units())
	if err = errors.Join(err, saveErr, codec.Unmarshal(saved, resumed.Units())); err != nil {
		t.Fatal(err)
	}
	if err := readOn("$1"); err == nil || err.Error() != want {
		t.Errorf("after a resume: %v", err)
	}
}

func TestMissingValues(t *testing.T) {
	expectFolds(t, new(Scope), []foldCase{
		{`1|\N|None|-|<NA>|3`, "sum(v)", "4"}, {`1|\N|3`, "sum(v)/count(v)", "2"}, {`1|-|3`, "min(v)", "1"}, {`1|-`, "sum(v ?? 10)", "11"},
		{`None|-|x`, "count(v)", "3"}, {`None|-|x`, "distinct(v)", "3"}, {`1|-`, `sum(v == "-") + sum(v)`, "2"}, {`1|None`, "sum(v >= row)", "1"},
	})
	expectFolds(t, &Scope{Missing: []string{"null", "-999", "0", "?"}}, []foldCase{
		{"NA|EU|null| ? |", "distinct(v)", "2"}, {"NA|EU|null", `sum(v != "EU")`, "1"}, {"NA|?", "count(v)", "1"}, {"?|NA", "first(upper(v))", `"NA"`},
		{"5|-999|-999.0|0|?|-", "avg(v)", "5"}, {"5|-999.0|0", "count(v) + sum(v)", "6"}, {"NA", "sum(v)", `!"NA" is not a number`}, {"?", "count(v) + 1", "1"},
		{"NA|?", "sum(v is null)", "1"}, {"NA|?", `collect(v ?? "x")`, `["NA","x"]`}, {"1|-1", "sum(v) == 0", "true"},
	})
}

func TestTheScopeTellsOfTextTakenAsMissing(t *testing.T) {
	for _, c := range []foldCase{
		{"EU|NA", "distinct(v)", "v NA"}, {"Nan|NA|null", `sum(v != "EU")`, "v NA"}, {"NA", `sum(v startsWith "N")`, "v NA"}, {"NA", "first(lower(v))", "v NA"},
		{"NA", `sum(v not in ["EU"])`, "v NA"}, {"NA", `sum(v == "EU")`, " "}, {"NA", `sum(v == "NA")`, " "}, {"1|NA", "sum(v) + distinct(v)", " "},
		{"|N/A", "distinct(v)", " "}, {"NA", "sum(v > row)", " "},
	} {
		scope := new(Scope)
		_, err := foldCells(scope, c.source, c.cells)
		if field, text, found := scope.TakenAsMissing(); err != nil || field+" "+text != c.want || found != (field != "") {
			t.Errorf("%s of %s: got %q, %q, %v; want %q", c.source, c.cells, field, text, err, c.want)
		}
	}
}

func TestText(t *testing.T) {
	expectValues(t, new(Scope), `{"s":"éa日本a","line":"GET /a/17 took 12ms","h1":"0e123","h2":"0e456","h3":"1e5","h4":"10e4","zero":"0","k":"100000",
		"long1":"1234567890123456789012345678901234567890123","long2":"1234567890123456789012345678901234567890124","list":[1,2,3]}`, map[string]string{
		"s[0]": `"é"`, "s[-2]": `"本"`, "s[5]": "null", "s[1:3]": `"a日"`, "s[:1]": `"é"`, "s[3:]": `"本a"`, "s[-2:]": `"本a"`, "s[2:99]": `"日本a"`, "list[1:]": "[2,3]",
		`indexOf(s, "本")`: "3", `lastIndexOf(s, "a")`: "4", `indexOf(s, "x")`: "-1", `s[indexOf(s, "日"):len(s)]`: `"日本a"`,
		`capture(line, "took (\d+)ms") + 1`: "13", `capture(line, "\\d+")`: `"17"`, `capture(line, '(\w+) (?P<path>\S+)', "path")`: `"/a/17"`,
		`capture(line, "(\w+) (\S+)", 2)`: `"/a/17"`, `capture(line, "POST")`: "null", `capture(line, "(x)?GET")`: "null", `capture(absent, ".*")`: "null",
		`line matches "\btook\b"`: "true", `capture(line, "a", 1)`: "!third argument", `capture(line, s)`: "!pattern in quotes",
		"h1 == h2": "false", "h1 != h2": "true", "h1 == h1": "true", "h3 == h4": "false", "h1 == zero": "false", "h3 == k": "true",
		"long1 == long2": "false", "long1 < long2": "true",
		"1 + absent ?? 2": "3", "absent ?? 1 + 2": "!parentheses", "not (absent > 1)": "true",
	})
}

func TestRefusalsOfLongExpressionsAreShort(t *testing.T) {
	long := strings.Repeat("é", 4000)
	for _, source := range []string{long, `"` + long + `" + 1`, `a matches "(` + long + `"`, `a in "` + long + `"`, `["` + long + `"]`, `1 "` + long + `"`, long + "()", long + long} {
		if _, err := (&Scope{Columns: []string{"a"}}).Compile(source); err == nil || len(err.Error()) > 1200 {
			t.Errorf("%s: got %.200v", Shorten(source), err)
		}
	}
	if short := Shorten(long); short != strings.Repeat("é", 120)+"..." || Shorten("a + b") != "a + b" {
		t.Errorf("got %s", short)
	}
}
