package payload_test

import (
	"encoding/json"
	"errors"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/weir/weir/connect/payload"
	"github.com/weir/weir/typesys"
)

type (
	bulky struct{ Data [4096]byte }
	// Bulky is exported, as encoding/json sets no embedded pointer that is not.
	Bulky     struct{ Data [4096]byte }
	bulkyList struct{ Items []bulky }
	bulkyTree struct {
		Data     [4096]byte
		Children []*bulkyTree
	}
	// ownList would be over the budget if encoding/json decoded it.
	ownList []bulky
)

func (*ownList) UnmarshalJSON([]byte) error { return nil }

func jsonList(element string, count int) string {
	return "[ " + strings.Repeat(element+" , ", count-1) + element + " ]"
}

func wantOverBudget[T any](t *testing.T, text string) {
	t.Helper()
	body := []byte(text)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := payload.JSON[T]().Decode(body)
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, typesys.ErrTooLarge) || allocated > uint64(len(body))+4<<20 {
		t.Errorf("%v from %.30s: allocated %d bytes, with error %v", reflect.TypeFor[T](), text, allocated, err)
	}
}

func wantAsEncodingJSON[T any](t *testing.T, text string) {
	t.Helper()
	var want T
	wantErr := json.Unmarshal([]byte(text), &want)
	if got, err := payload.JSON[T]().Decode([]byte(text)); (err == nil) != (wantErr == nil) || errors.Is(err, typesys.ErrTooLarge) || !reflect.DeepEqual(got, want) {
		t.Errorf("%v from %.30s: error %v, want %v", reflect.TypeFor[T](), text, err, wantErr)
	}
}

func TestSmallJSONCannotClaimMuchMemory(t *testing.T) {
	many := jsonList("{}", 70_000)
	wantOverBudget[[]bulky](t, many)
	wantOverBudget[[]bulky](t, jsonList("null", 70_000))
	wantOverBudget[[]*bulky](t, jsonList("1", 70_000)) // encoding/json allocates before it sees the mismatch
	wantOverBudget[[][]bulky](t, jsonList(jsonList("{}", 700), 100))
	wantOverBudget[[1][]bulky](t, "["+many+"]")
	wantOverBudget[[]map[string]bulky](t, jsonList(`{"":{}}`, 10_000))
	wantOverBudget[[]struct{ *Bulky }](t, jsonList(`{"Data":null}`, 70_000))
	wantOverBudget[*bulkyTree](t, `{"children":[{"Children":`+many+`}]}`)
	wantOverBudget[any](t, jsonList(`{"":0}`, 900_000))
	wantOverBudget[[]*struct{ Data [1 << 29]byte }](t, "[{}]")
	for _, name := range []string{`Items`, `iTEMS`, `\u0049tems`, "Item\u017f"} {
		wantOverBudget[struct{ bulkyList }](t, `{"other":"]}","`+name+`":`+many+`}`)
	}
	wantOverBudget[struct {
		Items []int
		Rows  []bulky `json:"items,omitempty"`
	}](t, `{"items":`+many+`}`)
}

func TestJSONWithinTheBudgetDecodesAsEver(t *testing.T) {
	many := jsonList("{}", 70_000)
	wantAsEncodingJSON[[]bulky](t, jsonList(`{"Data":[1,2],"padding":"`+strings.Repeat("x", 100)+`"}`, 1000))
	wantAsEncodingJSON[[]*bulky](t, jsonList("null", 70_000))
	wantAsEncodingJSON[bulkyList](t, `{"unknown":`+many+`,"items":[{}]}`)
	wantAsEncodingJSON[bulkyList](t, `{"items":{"a":`+many+`}}`)
	wantAsEncodingJSON[bulkyList](t, `{"items":`+many[:len(many)-1])
	wantAsEncodingJSON[[]ownList](t, "["+many+"]")
	wantAsEncodingJSON[struct {
		bulkyList
		Items   []struct{}
		Skipped []bulky `json:"-"`
	}](t, `{"Items":`+many+`,"Skipped":`+many+`}`)
	wantAsEncodingJSON[any](t, jsonList(`{"a":[true,"]",1e3]}`, 50_000))
}
