package file

import (
	"strings"
	"testing"
)

func TestJSONKeysOfAnotherCase(t *testing.T) {
	checkReadings(t, map[string]reading{
		"exact first": {text: `{"p":1}` + "\n" + `{"P":2}` + "\n" + `{"P":3,"p":4}`, fields: "p", rows: []string{"1", "", "4"}},
		"exact later": {text: `{"P":2}` + "\n" + `{" p":3}` + "\n" + `{"p":1}`, fields: "p;P", rows: []string{"|2", "|", "1|"}},
		"nested":      {text: `{"a":{"p":1}}` + "\n" + `{"a":{"P":2}}` + "\n" + `{"A":{"p":3}}`, fields: "a.p", rows: []string{"1", "", ""}},
		"never exact": {text: `{"Price":1,"a":{"B":2}}` + "\n" + `{"PRICE":3}`, fields: "price;A.b", rows: []string{"1|2", "3|"}},
	})
	far := readAll(t, picking(write(t, "a", strings.Repeat(`{"P":2}`+"\n", 40_000)+`{"p":1}`), "p")).values
	same(t, strings.Join(far, ""), "1")

	rows := readAll(t, Rows(write(t, "a", `{"p":1}`+"\n"+`{"P":2}`))).values
	same(t, []string{rows[0].Get("P").String(), rows[1].Get("p").String(), rows[1].String()}, []string{"", "", `{"P":2}`})
}

func TestJSONThatIsCutOff(t *testing.T) {
	cases := map[string]reading{
		"whole":  {text: `[{"v":[1]}] [[{"v":2}],[]]` + "\n", fields: "v", rows: []string{"[1]", "2"}},
		"no row": {text: "[", fields: "v", fails: "data:1: the JSON is cut off"},
	}
	const array, document = "[\n {\"v\":[1]},\n {\"v\":\"]\"}\n]", `{"data":[{"v":1},{"v":2}],"next":{}}`
	for size := 3; size < len(array); size++ {
		cases[array[:size]] = reading{text: array[:size], fields: "v", fails: "cut off"}
	}
	for size := 1; size < len(document); size += 3 {
		cases[document[:size]] = reading{text: document[:size], fields: "v", option: Records("data"), fails: "cut off"}
	}
	checkReadings(t, cases)
}

func TestRecordsInsideADocument(t *testing.T) {
	const page = `{"note":"\"data\":[{","meta":{"data":[{"v":0}]},"d\u0061ta":[{"v":1,"data":[{"v":0}]},{"v":"]"}],"more":[{"v":0}]}`
	checkReadings(t, map[string]reading{
		"pages":  {text: page + "\n" + page, fields: "v", option: Records("data"), rows: []string{"1", "]", "1", "]"}},
		"nested": {text: gzipped(`[{"a":{"b":[{"v":1}]}},{"a":{"b":[]}},{"a":{"b":[{"v":2}]}}]`), fields: "v", option: Records("$.a.b[*]"), rows: []string{"1", "2"}},
		"absent": {text: page, fields: "v", option: Records("items"), fails: `no JSON array at "items"; for one of the arrays ["meta.data" "data" "data.data" "more"]`},
	})
	d := readAll(t, picking(write(t, "a", "{\n \"n\": 2,\n \"data\": [\n  {\n   \"v\": 1\n  },\n  7\n ]\n}\n"), "v").With(Records("data")))
	same(t, d.values, []string{"1"})
	same(t, d.badLines(), []int64{7})

	_, err := picking(write(t, "a", `{"result":{"rows":[{"ts":1}]}}`), "ts").Columns(t.Context())
	if err == nil || !strings.Contains(err.Error(), `those in "result.rows", use the option file.Records`) {
		t.Errorf("got %v", err)
	}
}
