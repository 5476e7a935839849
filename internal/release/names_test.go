package release

import (
	"fmt"
	"go/types"
	"iter"
	"regexp"
	"slices"
	"strings"
)

// publicNames gives each of the module's types the one name under which api.txt describes it.
// A program cannot tell a type from its alias, so that name stays when the declaration moves.
type publicNames map[*types.TypeName]*types.TypeName

var definition = regexp.MustCompile(`^(\S+: type \w+)(?:\[.*?\])? [^=]`)

func nameTypes(packages []*types.Package, released []string) publicNames {
	defined := map[string]bool{}
	for _, line := range released {
		if match := definition.FindStringSubmatch(line); match != nil {
			defined[match[1]] = true
		}
	}
	// Of several names for one type the released one wins, and then the declaration's own.
	rank := func(name *types.TypeName) int {
		switch {
		case defined[shortPath(name.Pkg())+": type "+name.Name()]:
			return 2
		case declaration(name) == name:
			return 1
		}
		return 0
	}
	names := publicNames{}
	for _, pkg := range packages {
		for object := range exported(pkg) {
			if name, ok := object.(*types.TypeName); ok {
				if best := names[declaration(name)]; best == nil || rank(name) > rank(best) {
					names[declaration(name)] = name
				}
			}
		}
	}
	return names
}

func exported(pkg *types.Package) iter.Seq[types.Object] {
	return func(yield func(types.Object) bool) {
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() && !yield(object) {
				return
			}
		}
	}
}

// named is a defined type or an alias.
type named interface {
	types.Type
	Obj() *types.TypeName
	TypeParams() *types.TypeParamList
	TypeArgs() *types.TypeList
}

// declaration follows the aliases that only give another name to a type of the module.
func declaration(name *types.TypeName) *types.TypeName {
	alias, ok := name.Type().(*types.Alias)
	if !ok {
		return name
	}
	target, ok := alias.Rhs().(named)
	if !ok || !inModule(target.Obj().Pkg()) {
		return name
	}
	params, args := slices.Collect(alias.TypeParams().TypeParams()), slices.Collect(target.TypeArgs().Types())
	if !slices.EqualFunc(params, args, func(param *types.TypeParam, arg types.Type) bool { return param == arg }) {
		return name
	}
	return declaration(target.Obj())
}

func inModule(pkg *types.Package) bool {
	return pkg != nil && strings.HasPrefix(pkg.Path()+"/", module+"/")
}

func shortPath(pkg *types.Package) string {
	if pkg.Path() == module {
		return pkg.Name()
	}
	return strings.TrimPrefix(pkg.Path(), module+"/")
}

// isHidden reports whether t is a type of the module that no other module can name.
func (names publicNames) isHidden(t named) bool {
	return inModule(t.Obj().Pkg()) && names[declaration(t.Obj())] == nil
}

// speller writes types as a user of one package would, but without the names of
// parameters and results, on which no program depends.
type speller struct {
	pkg   *types.Package
	names publicNames
}

// unnameable marks a hidden type in a line.
const unnameable = "<no public name>"

func (s speller) spell(t types.Type) string {
	switch t := t.(type) {
	case named:
		return s.name(t)
	case *types.Pointer:
		return "*" + s.spell(t.Elem())
	case *types.Slice:
		return "[]" + s.spell(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), s.spell(t.Elem()))
	case *types.Map:
		return "map[" + s.spell(t.Key()) + "]" + s.spell(t.Elem())
	case *types.Chan:
		return [...]string{types.SendRecv: "chan ", types.SendOnly: "chan<- ", types.RecvOnly: "<-chan "}[t.Dir()] + s.spell(t.Elem())
	case *types.Signature:
		return "func" + s.signature(t)
	case *types.Struct:
		var fields []string
		for i := range t.NumFields() {
			fields = append(fields, s.field(t, i))
		}
		return "struct{" + strings.Join(fields, "; ") + "}"
	case *types.Union:
		return strings.Join(each(t.Terms(), s.term), " | ")
	case *types.Interface:
		if t.IsImplicit() {
			return s.spell(t.EmbeddedType(0))
		}
		methods := each(t.ExplicitMethods(), func(m *types.Func) string { return m.Name() + s.signature(m.Signature()) })
		return "interface{" + strings.Join(append(methods, each(t.EmbeddedTypes(), s.spell)...), "; ") + "}"
	}
	return t.String()
}

func (s speller) name(t named) string {
	name, suffix := t.Obj(), ""
	if t.TypeArgs().Len() > 0 {
		suffix = "[" + strings.Join(each(t.TypeArgs().Types(), s.spell), ", ") + "]"
	}
	if s.names.isHidden(t) {
		if alias, ok := t.(*types.Alias); ok {
			return s.spell(alias.Rhs())
		}
		suffix += unnameable
	} else if inModule(name.Pkg()) {
		name = s.names[declaration(name)]
	}
	if name.Pkg() == nil || name.Pkg() == s.pkg {
		return name.Name() + suffix
	}
	return shortPath(name.Pkg()) + "." + name.Name() + suffix
}

func (s speller) term(t *types.Term) string {
	if t.Tilde() {
		return "~" + s.spell(t.Type())
	}
	return s.spell(t.Type())
}

func (s speller) field(fields *types.Struct, i int) string {
	text := fields.Field(i).Name() + " " + s.spell(fields.Field(i).Type())
	if fields.Field(i).Embedded() {
		text += " (embedded)"
	}
	if tag := fields.Tag(i); tag != "" {
		text += " `" + tag + "`"
	}
	return text
}

func (s speller) signature(f *types.Signature) string {
	typeOf := func(v *types.Var) string { return s.spell(v.Type()) }
	params, results := each(f.Params().Variables(), typeOf), each(f.Results().Variables(), typeOf)
	if last := len(params) - 1; f.Variadic() {
		params[last] = "..." + strings.TrimPrefix(params[last], "[]")
	}
	text := "(" + strings.Join(params, ", ") + ")"
	switch len(results) {
	case 0:
		return text
	case 1:
		return text + " " + results[0]
	}
	return text + " (" + strings.Join(results, ", ") + ")"
}

func (s speller) typeParams(list *types.TypeParamList) string {
	if list.Len() == 0 {
		return ""
	}
	params := each(list.TypeParams(), func(p *types.TypeParam) string { return p.Obj().Name() + " " + s.spell(p.Constraint()) })
	return "[" + strings.Join(params, ", ") + "]"
}

func each[T any](items iter.Seq[T], spell func(T) string) (texts []string) {
	for item := range items {
		texts = append(texts, spell(item))
	}
	return texts
}
