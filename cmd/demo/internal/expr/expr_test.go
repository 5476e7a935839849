package expr

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/weir/weir/typesys"
)

func rowOf(t testing.TB, text string) (row typesys.Row) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &row); err != nil {
		t.Fatal(err)
	}
	return row
}

const sample = `{"a":"7","b":2,"f":"2.5","na":"NA","empty":"","nul":null,"word":"abc","Unit Price":"3","Größe":4,"u":{"v":{"w":5}},
"big":"9007199254740993","id1":"12345678901234567890","id2":"12345678901234567891","zip":"007","ok":"TRUE","count":3,"a-b":1,
"Sensor 1":9,"ts":"2019-03-10T12:00:00+02:00","tags":["x","y"],"@level":"warn"}`

func TestEval(t *testing.T) {
	row := rowOf(t, sample)
	for source, want := range map[string]string{
		"a + b * 2": "11", "a / b": "3.5", "a % b": "1", "-a": "-7", "b ** 62": "4611686018427387904", "f * b": "5", "a / 0": "null",
		"big + 2": "9007199254740995", "big > 9007199254740992.0": "true", "1e20 * 1": "100000000000000000000", "0 * -f": "0",
		"a + na": "null", "absent * 2": "null", "na > 1": "false", "na != 1": "false", "empty != word": "false", "nul <= nul": "false",
		"na not in [1]": "false", "a not in [1, 2]": "true", "a in [1, 7]": "true", `word in ["x", "abc"]`: "true", "not (na > 1)": "true",
		`na == "NA"`: "true", `na != "US"`: "false", "na == nil": "true", "a is not null": "true", "a IS NULL": "false", "missing(empty)": "true",
		"na ?? 4": "4", "coalesce(na, nul, b) + 1": "3", "a > 5 ? word : nil": `"abc"`, "a = 7 AND b <> 3": "true", "1 < b < 3": "true",
		"Unit Price * 2": "6", "`unit price` > 2 and Größe == 4": "true", "u.v.w + 1": "6", "`a-b`": "1", "Sensor 1 > 8 and 1 < 2": "true",
		`$env["Unit Price"]`: `"3"`, "count + 1": "4", `@level == "warn"`: "true", `word == "a = b"`: "false",
		"id1 == id2": "false", "id1 < id2": "true", "a > b": "true", `zip == "7"`: "false", "zip == 7": "true", "ok": `"TRUE"`,
		"ok == true": "true", "!ok": "false", "!na": "false", "word == a": "false",
		`word contains "b"`: "true", `na not contains "x"`: "false", `word matches "^a.c$"`: "true", `word + "-" + zip`: `"abc-007"`,
		"upper(word)": `"ABC"`, "upper(na)": "null", "len(word) + 1": "4", "word[0:2]": `"ab"`, "tags[1]": `"y"`, "tags[5]": "null",
		`split("a/b", "/")[1]`: `"b"`, "round(2.675, 2)": "2.68", "round(f)": "3", "round(1250, -2)": "1300", "max(a, f, 1)": "7", "abs(-f)": "2.5",
		"epoch(ts)": "1552212000", "hour(ts)": "10", "weekday(ts)": "7", `ts < "2019-03-10 11:00:00"`: "true",
	} {
		e, err := new(Scope).Compile(source)
		if err != nil {
			t.Errorf("%s: %v", source, err)
			continue
		}
		if got, err := e.Eval(row); err != nil || string(got.AppendJSON(nil)) != want {
			t.Errorf("%s = %s, %v; want %s", source, got.AppendJSON(nil), err, want)
		}
	}
}

func TestMistakes(t *testing.T) {
	row := rowOf(t, sample)
	for source, want := range map[string]string{
		"word * 2": `field "word": "abc" is not a number`, "word > a": "is not a number", "a // b": "floor(a / b)",
		"a +": "end of the expression", "": "empty", "uper(word)": `did you mean "upper"`, "sum(a) > 1": "is an aggregate",
		`"Unit Price" > 2`: "backticks", "not a > 1": "not (a > b)", "a + 1 and b": "a condition", "now()": "no function",
		"wrod": `did you mean "word"`, `word matches "("`: "missing closing", "word and ok": "not true or false",
	} {
		e, err := (&Scope{Columns: row.Names()}).Compile(source)
		if err == nil {
			_, err = e.Eval(row)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", source, err, want)
		}
	}
}

func TestAggregates(t *testing.T) {
	rows := []string{
		`{"p":"10","n":1,"who":"007","at":"2020-01-02","big":9007199254740993}`,
		`{"p":"2.5","n":3,"who":"b","at":"2020-01-01","big":2}`,
		`{"p":"NA","n":4,"who":"","at":"2020-01-03","one":"1.50"}`,
		`{"p":"-1","n":2,"who":"b","at":"2020-01-02"}`,
	}
	for source, want := range map[string]string{
		"count()": "4", "COUNT(*)": "4", "count(p)": "3", "count(who)": "3", "count(none)": "0", "sum(p)": "11.5", `sum("n")`: "10",
		"min(p)": "-1", "max(p)": "10", "avg(n)": "2.5", "sum(big)": "9007199254740995", "max(big)": "9007199254740993",
		"sum(p*n)/sum(n)": "1.55", "sum(n > 1)": "3", "rows * 2": "8", "max(sum(n), 20)": "20",
		"first(who)": `"007"`, "last(p)": "-1", "first(one)": "1.50", "distinct(who)": "2", "collect(p)": "[10,2.5,-1]",
		"quantile(n, 0.25)": "1.75", "median(n)": "2.5", "round(stddev(n), 4)": "1.291", "stddev(one)": "null",
		"argmax(who, p)": `"007"`, "argmin(n, p)": "2", "argmax(who, n)": `"b"`, "argmin(n, at)": "3", "max(at)": `"2020-01-03"`,
		"sum(p) + sum(n) + sum(p*2) + max(n*n)": "60.5",
		"sum(none)":                             "null", "avg(none)": "null", "min(none)": "null", "first(none)": "null", "collect(none)": "null", "argmin(p, none)": "null",
	} {
		scope := &Scope{TimeField: "at"}
		a := NewAggregates(scope)
		for _, column := range [][2]string{{"rows", "count()"}, {"x", source}} {
			if err := a.Add(column[0], column[1]); err != nil {
				t.Fatalf("%s: %v", source, err)
			}
		}
		fold, extractor := Fold[struct{}](a), NewExtractor[struct{}](a)
		if err := fold.CheckPersistent(); err != nil {
			t.Fatalf("%s: %v", source, err)
		}
		table := fold.NewTable()
		slot := table.New()
		for i, text := range rows {
			var tuple Tuple[struct{}]
			if err := extractor.Extract(scope.Values(rowOf(t, text)), &tuple); err != nil {
				t.Fatalf("%s: %v", source, err)
			}
			if err := table.Add(slot, tuple, int64(i)); err != nil {
				t.Fatalf("%s: %v", source, err)
			}
		}
		if got, err := table.Result(slot); err != nil || string(got[1].AppendJSON(nil)) != want {
			t.Errorf("%s = %v, %v; want %s", source, got, err, want)
		}
	}
}

func TestNumbersCostNoAllocation(t *testing.T) {
	scope := new(Scope)
	a := NewAggregates(scope)
	where, err := scope.CompileCondition(`a > 1 and word != "x" and a > f`)
	if err != nil {
		t.Fatal(err)
	}
	if err := a.Add("x", "sum(a*f)/max(b)"); err != nil {
		t.Fatal(err)
	}
	values, extractor := scope.Values(rowOf(t, sample)), NewExtractor[int](a)
	var tuple Tuple[int]
	allocations := testing.AllocsPerRun(100, func() {
		if ok, err := where.MatchFields(values); !ok || err != nil || extractor.Extract(values, &tuple) != nil {
			t.Fatal("the row does not pass")
		}
	})
	if allocations != 0 || tuple.Number(0).Float() != 17.5 {
		t.Errorf("%v allocations, and a*f = %v", allocations, tuple.Number(0).Float())
	}
}

func FuzzCompile(f *testing.F) {
	for _, seed := range []string{"a + b", "`a b` > 1 ? upper(word) : tags[0]", "sum(a*f)/quantile(b, 0.5)", "na is not null or a in [1, 'x']", "round(f, b)"} {
		f.Add(seed)
	}
	row := rowOf(f, sample)
	f.Fuzz(func(t *testing.T, source string) {
		_ = NewAggregates(new(Scope)).Add("x", source)
		e, err := new(Scope).Compile(source)
		if err != nil {
			return
		}
		if v, err := e.Eval(row); err == nil && !json.Valid(v.AppendJSON(nil)) {
			t.Fatalf("%q gives %q, which is not JSON", source, v.AppendJSON(nil))
		}
	})
}

func FuzzPlainDigits(f *testing.F) {
	for _, seed := range []string{"", "0", "007", "-1", "1.5", "1:", "/", "9007199254740993", "999999999999999999", "9999999999999999999"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		want, err := plainNumberOf(typesys.TextValue(text))
		if got := plainDigits(text); !got.Missing() && (err != nil || got != want) {
			t.Fatalf("%q is %v, want %v, %v", text, got, want, err)
		}
	})
}
