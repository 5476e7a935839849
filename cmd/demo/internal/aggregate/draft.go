package aggregate

import (
	"cmp"
	"slices"
	"strings"

	"github.com/weir/weir/cmd/demo/internal/yamldoc"
)

// draft is a pipeline file in the making. Each value has a line number of its own, which leads back to its flag.
type draft struct {
	root    section
	origins []origin
}

// origin is the flag that a value came from, as messages name it, and the keys that lead to the value.
type origin struct {
	flag string
	keys []string
}

// section is a mapping of the file.
type section struct {
	draft *draft
	node  *yamldoc.Node
	keys  []string
}

func newDraft() *draft {
	d := new(draft)
	d.root = section{draft: d, node: d.node(yamldoc.Mapping, origin{})}
	return d
}

func (d *draft) node(shape yamldoc.Shape, from origin) *yamldoc.Node {
	d.origins = append(d.origins, from)
	return &yamldoc.Node{Position: yamldoc.Position{Line: len(d.origins) - 1}, Shape: shape}
}

func (s section) add(key, flag string, shape yamldoc.Shape) *yamldoc.Node {
	value := s.draft.node(shape, origin{flag, append(slices.Clip(s.keys), key)})
	s.node.Entries = append(s.node.Entries, yamldoc.Entry{Key: &yamldoc.Node{Position: value.Position, Shape: yamldoc.Scalar, Text: key}, Value: value})
	return value
}

func (s section) section(key, flag string) section {
	return section{s.draft, s.add(key, flag, yamldoc.Mapping), append(slices.Clip(s.keys), key)}
}

// put adds a setting, even an empty one.
func (s section) put(key, flag, text string) { s.add(key, flag, yamldoc.Scalar).Text = text }

// set adds a setting unless it is empty.
func (s section) set(key, flag, text string) {
	if text != "" {
		s.put(key, flag, text)
	}
}

// turnOn adds a setting that is named after its flag, if that is on.
func (s section) turnOn(key string, on bool) {
	if on {
		s.put(key, "--"+key, "true")
	}
}

// list adds a list unless it has no items.
func (s section) list(key, flag string, texts ...string) {
	if len(texts) == 0 {
		return
	}
	list := s.add(key, flag, yamldoc.List)
	for _, text := range texts {
		list.Items = append(list.Items, &yamldoc.Node{Position: list.Position, Shape: yamldoc.Scalar, Text: text})
	}
}

// place names the flag behind a position.
func (d *draft) place(at yamldoc.Position) string { return cmp.Or(d.origins[at.Line].flag, "a FILE") }

// word puts the flag in place of the keys that a fault starts with.
func (d *draft) word(fault yamldoc.Fault) string {
	from, message := d.origins[fault.Line], fault.Message
	for _, key := range from.keys {
		message = strings.TrimPrefix(message, key+": ")
	}
	if from.flag == "" {
		return message
	}
	return from.flag + ": " + message
}
