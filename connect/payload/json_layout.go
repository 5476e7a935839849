package payload

import (
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/weir/weir/internal/jsonscan"
)

// jsonLayout is where encoding/json puts the members of an object, as far as memory goes.
type jsonLayout struct {
	// opaque says that the type's own method decodes it.
	opaque bool
	// fields are in the order of their declaration.
	fields []jsonField
	// embedded is the size of the structs that are embedded by pointer.
	embedded uintptr
}

type jsonField struct {
	name  string
	holds reflect.Type
	// rank is least for the field that wins a name: the shallowest, and then one with a tag.
	rank int
}

var jsonLayouts sync.Map // from reflect.Type to *jsonLayout

func jsonLayoutOf(t reflect.Type) *jsonLayout {
	if known, ok := jsonLayouts.Load(t); ok {
		return known.(*jsonLayout)
	}
	l := &jsonLayout{opaque: has[json.Unmarshaler](t) || has[encoding.TextUnmarshaler](t)}
	if t.Kind() == reflect.Struct && !l.opaque {
		l.addFields([]reflect.Type{t})
		l.dropHidden()
	}
	jsonLayouts.Store(t, l)
	return l
}

// addFields adds the fields of the last struct in chain, each of which embeds the next.
func (l *jsonLayout) addFields(chain []reflect.Type) {
	for f := range chain[len(chain)-1].Fields() {
		tag, inner := f.Tag.Get("json"), pointee(f.Type)
		name, _, _ := strings.Cut(tag, ",")
		switch embedsStruct := f.Anonymous && inner.Kind() == reflect.Struct; {
		case tag == "-", !f.IsExported() && !embedsStruct:
		case name != "":
			l.fields = append(l.fields, jsonField{name, f.Type, 2 * len(chain)})
		case !embedsStruct:
			l.fields = append(l.fields, jsonField{f.Name, f.Type, 2*len(chain) + 1})
		case !slices.Contains(chain, inner):
			if inner != f.Type {
				l.embedded += inner.Size()
			}
			l.addFields(append(slices.Clip(chain), inner))
		}
	}
}

// dropHidden keeps, of the fields with one name, the one of the least rank. In a tie it keeps none.
func (l *jsonLayout) dropHidden() {
	all := l.fields
	l.fields = nil
	for i, f := range all {
		hides := func(other jsonField) bool { return other.name == f.name && other.rank <= f.rank }
		if !slices.ContainsFunc(all[:i], hides) && !slices.ContainsFunc(all[i+1:], hides) {
			l.fields = append(l.fields, f)
		}
	}
}

// find returns the type of the field of that name, or else of the first that differs only in case, or nil.
func (l *jsonLayout) find(quoted string) (folded reflect.Type) {
	name := jsonscan.Unquote(quoted)
	for _, f := range l.fields {
		if f.name == name {
			return f.holds
		}
		if strings.EqualFold(f.name, name) {
			folded = cmp.Or(folded, f.holds)
		}
	}
	return folded
}
