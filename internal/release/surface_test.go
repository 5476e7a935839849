package release

import (
	"fmt"
	"go/types"
	"slices"
	"strings"
)

// surface describes a package's exported API, one line for each thing that a
// program may rely on. So a compatible change only adds lines.
type surface struct {
	speller
	lines []string
}

// describe lists the API of the public packages. The released lines decide which of a type's names it goes by.
func describe(packages []*types.Package, released []string) []string {
	s := &surface{speller: speller{names: nameTypes(packages, released)}}
	for _, s.pkg = range packages {
		s.addPackage()
	}
	return s.lines
}

func (s *surface) addPackage() {
	for object := range exported(s.pkg) {
		name := object.Name()
		switch object := object.(type) {
		case *types.Const:
			s.add("const %s %s = %s", name, s.spell(object.Type()), object.Val().ExactString())
		case *types.Var:
			s.add("var %s %s", name, s.spell(object.Type()))
		case *types.Func:
			s.add("func %s%s%s", name, s.typeParams(object.Signature().TypeParams()), s.signature(object.Signature()))
		case *types.TypeName:
			s.addType(name, object.Type().(named))
		}
	}
}

func (s *surface) add(format string, args ...any) {
	s.lines = append(s.lines, shortPath(s.pkg)+": "+fmt.Sprintf(format, args...))
}

func (s *surface) addType(name string, declared named) {
	head, t := name+s.typeParams(declared.TypeParams()), types.Unalias(declared)
	origin := declaration(declared.Obj())
	if s.names[origin] != declared.Obj() || origin.IsAlias() {
		s.add("type %s = %s", head, s.spell(t))
		return
	}
	switch underlying := t.Underlying().(type) {
	case *types.Struct:
		s.add("type %s struct", head)
		s.addFields(name, underlying)
	case *types.Interface:
		s.add("type %s %s", head, s.demands(underlying))
	case *types.Signature:
		if s.takesHiddenSettings(underlying) {
			s.add("type %s option", head)
			break
		}
		s.add("type %s %s", head, s.spell(underlying))
	default:
		s.add("type %s %s", head, s.spell(underlying))
	}

	onValue, all := types.NewMethodSet(t), types.NewMethodSet(types.NewPointer(t))
	if types.IsInterface(t) {
		all = onValue
	}
	for selection := range all.Methods() {
		if method := selection.Obj(); method.Exported() {
			receiver := name
			if onValue.Lookup(method.Pkg(), method.Name()) == nil {
				receiver = "(*" + name + ")"
			}
			s.add("method %s.%s%s", receiver, method.Name(), s.signature(selection.Type().(*types.Signature)))
		}
	}
}

// takesHiddenSettings recognises a functional option, whose settings are free to be renamed.
func (s *surface) takesHiddenSettings(f *types.Signature) bool {
	if f.Params().Len() != 1 {
		return false
	}
	pointer, ok := f.Params().At(0).Type().(*types.Pointer)
	if !ok {
		return false
	}
	settings, ok := types.Unalias(pointer.Elem()).(*types.Named)
	return ok && s.names.isHidden(settings)
}

func (s *surface) addFields(owner string, fields *types.Struct) {
	for i := range fields.NumFields() {
		field := fields.Field(i)
		inner := types.Unalias(field.Type())
		if pointer, ok := inner.(*types.Pointer); ok {
			inner = pointer.Elem()
		}
		if field.Exported() {
			s.add("field %s.%s", owner, s.field(fields, i))
		} else if promoted, ok := inner.Underlying().(*types.Struct); ok && field.Embedded() {
			s.addFields(owner, promoted)
		}
	}
}

// demands names on one line all the methods of an interface that users can implement, so that a new one changes the line.
func (s *surface) demands(t *types.Interface) string {
	if !t.IsMethodSet() {
		return s.spell(t)
	}
	var names []string
	for method := range t.Methods() {
		if !method.Exported() {
			return "interface (sealed)"
		}
		names = append(names, method.Name())
	}
	slices.Sort(names)
	return "interface { " + strings.Join(names, ", ") + " }"
}
