package cli

import (
	"fmt"

	"github.com/weir/weir/typesys"
)

// LookupPrefix goes before the name of a table's column that the row has too.
const LookupPrefix = "lookup."

// RepeatedKey is the error for a table without times that has a key twice. Remedy says how to give it times.
func RepeatedKey(key fmt.Stringer, first, second typesys.Row, remedy string) error {
	place := func(r typesys.Row) string {
		if r.Line() == 0 {
			return r.String()
		}
		return fmt.Sprintf("line %d (%s:%[1]d)", r.Line(), r.Input())
	}
	return fmt.Errorf("the table has the key %.100q twice: on %.300s and on %.300s. If those are versions of one row, %s", key, place(first), place(second), remedy)
}
