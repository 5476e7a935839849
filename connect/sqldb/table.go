package sqldb

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Table says where rows go. It must exist. Names are quoted, so in PostgreSQL their case counts.
type Table struct {
	// Name is "table" or "schema.table".
	Name    string
	Columns []string
	// Key lists those of the columns that have a primary key or a unique index together. A
	// row then replaces the one with its key. Without a key, rows are appended.
	Key []string
}

func (t Table) check() error {
	if schema, name, found := strings.Cut(t.Name, "."); schema == "" || found && name == "" {
		return fmt.Errorf("%q is not the name of a table; write table or schema.table", t.Name)
	}
	if len(t.Columns) == 0 {
		return errors.New("the table needs at least one column")
	}
	for _, names := range [][]string{t.Columns, t.Key} {
		for i, name := range names {
			if !slices.Contains(t.Columns, name) {
				return fmt.Errorf("the key has %q, which is not among the columns", name)
			}
			if name == "" || slices.Contains(names[:i], name) {
				return fmt.Errorf("the column %q is listed twice or has no name", name)
			}
		}
	}
	return nil
}

// keyPlaces returns where the key's columns are among all.
func (t Table) keyPlaces() (places []int) {
	for _, name := range t.Key {
		places = append(places, slices.Index(t.Columns, name))
	}
	return places
}

func quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func (t Table) quoted() string {
	if schema, name, found := strings.Cut(t.Name, "."); found {
		return quote(schema) + "." + quote(name)
	}
	return quote(t.Name)
}

// beside returns the quoted name of another table in the same schema.
func (t Table) beside(name string) string {
	if schema, _, found := strings.Cut(t.Name, "."); found {
		return quote(schema) + "." + quote(name)
	}
	return quote(name)
}

// list joins what spell makes of each name, once that is quoted.
func list(names []string, separator string, spell func(quoted string) string) string {
	parts := make([]string, len(names))
	for i, name := range names {
		parts[i] = spell(quote(name))
	}
	return strings.Join(parts, separator)
}

// probe selects the columns and no row. They are qualified, as SQLite would take an unknown name for a string.
func (t Table) probe() string {
	return "SELECT " + list(t.Columns, ", ", func(name string) string { return "t." + name }) + " FROM " + t.quoted() + " AS t WHERE 1 = 0"
}

// parameters returns a function that gives $1, $2 and so on.
func parameters() func() string {
	count := 0
	return func() string {
		count++
		return "$" + strconv.Itoa(count)
	}
}

// insert takes the values of so many rows.
func (t Table) insert(rows int) string {
	next, values := parameters(), make([]string, rows)
	for i := range values {
		values[i] = "(" + list(t.Columns, ",", func(string) string { return next() }) + ")"
	}
	plain := func(name string) string { return name }
	statement := "INSERT INTO " + t.quoted() + " (" + list(t.Columns, ", ", plain) + ") VALUES " + strings.Join(values, ",")
	if len(t.Key) == 0 {
		return statement
	}
	statement += " ON CONFLICT (" + list(t.Key, ", ", plain) + ") DO "
	others := slices.DeleteFunc(slices.Clone(t.Columns), func(name string) bool { return slices.Contains(t.Key, name) })
	if len(others) == 0 {
		return statement + "NOTHING"
	}
	return statement + "UPDATE SET " + list(others, ", ", func(name string) string { return name + " = excluded." + name })
}

// delete takes the keys of so many rows. A list of VALUES would be shorter, but PostgreSQL would take them all for text.
func (t Table) delete(rows int) string {
	next, matches := parameters(), make([]string, rows)
	for i := range matches {
		matches[i] = list(t.Key, " AND ", func(name string) string { return name + " = " + next() })
	}
	return "DELETE FROM " + t.quoted() + " WHERE " + strings.Join(matches, " OR ")
}
