package file

import (
	"errors"
	"strings"

	"github.com/weir/weir/internal/csvscan"
	"github.com/weir/weir/internal/jsonscan"
	"github.com/weir/weir/internal/textio"
	"github.com/weir/weir/internal/timeparse"
	"github.com/weir/weir/typesys"
)

// layout is everything decided about one file before its first row is parsed.
// It never changes afterwards and is saved in checkpoints, so every parser and
// every resumed run reads the file alike.
type layout struct {
	Format  format
	Newline byte
	// Columns names a CSV file's columns, or the fields in a JSON file's first rows.
	Columns []string
	// Times holds the habits of each time field.
	Times map[string]timeparse.Habits

	Delimiter byte
	Padded    bool
	Header    string
	// Start is the size of the header and what is above it.
	Start int
	Marks []typesys.DecimalMark
	// Lines counts the line ends before Start.
	Lines int64
	// Twice lists the names that the header has more than once.
	Twice []string
	// Numeric lists the columns whose first rows hold numbers or times.
	Numeric []string
	// Widest is the most cells that a row of the sample has, of those with a line end.
	Widest int
	// Comment starts the lines that may be no rows, if any does.
	Comment string
	Quote   rune
	// SkipsZeros says that offsets count from after any leading zero bytes. Those of the first checkpoints do not.
	SkipsZeros bool

	// Nested is the path of the first array of objects within a JSON row.
	Nested string
	// TextMark is how to read the numbers in a JSON file's strings, or in a column that a later header adds.
	TextMark typesys.DecimalMark
	// Opener is what precedes each element of a JSON stream, if that is unmistakable.
	Opener string
}

func (l *layout) dialect() csvscan.Scanner { return l.dialectWith(l.Delimiter) }

func (l *layout) dialectWith(delimiter byte) csvscan.Scanner {
	dialect := csvscan.Scanner{Delimiter: delimiter, Newline: l.Newline, Padded: l.Padded, Columns: len(l.Columns)}
	switch {
	case l.Quote == NoQuote:
		dialect.Quoting = csvscan.Literal
	case l.Quote == 0 && strings.IndexByte("\t| ", delimiter) >= 0:
		dialect.Quoting = csvscan.Lenient
	case l.Quote != '"':
		dialect.Quote = byte(l.Quote)
	}
	return dialect
}

// cut returns the size of the whole records at the start of s, of which more is to come.
func (l *layout) cut(s string) int {
	switch l.Format {
	case formatCSV:
		dialect := l.dialect()
		return dialect.Cut(s)
	case formatJSONStream:
		return wholeElements(s, l.Opener)
	default:
		return strings.LastIndexByte(s, l.Newline) + 1
	}
}

// tabular reports whether every row has the same columns.
func (l *layout) tabular() bool { return l.Format == formatCSV || l.Format == formatLines }

// endsInHeader reports whether the text that l was found in stops before its header's line has ended.
func (l *layout) endsInHeader(text string) bool {
	return l.Format == formatCSV && l.Start == len(text) && !strings.HasSuffix(text, string(rune(l.Newline)))
}

// suits reports whether a layout from a checkpoint is whole.
func (l *layout) suits(req *request) bool {
	if l.Format == formatLines && (req.Pattern == nil || len(req.Pattern.columns) != len(l.Columns)) {
		return false
	}
	return !l.tabular() || len(l.Marks) == len(l.Columns)
}

// errShortSample asks for more of the input.
var errShortSample = errors.New("the sample is too short")

// detectLayout works out the form of an input from its first text. With
// enough, it settles for a guess where it would rather see more lines.
func detectLayout(req *request, sample string, final, enough bool) (*layout, error) {
	lay := &layout{Format: req.format, Newline: detectNewline(sample, final), Quote: req.Quote, SkipsZeros: true}
	if req.Pattern != nil {
		lay.Format, lay.Columns, lay.Marks = formatLines, req.Pattern.columns, make([]typesys.DecimalMark, len(req.Pattern.columns))
		return lay, nil
	}
	body := sample[jsonscan.Space(sample, 0):]
	if lay.Format == formatUnknown && req.Delimiter == 0 && looksLikeJSON(body) || body == "" && final || req.Records != "" {
		lay.Format = formatJSONLines
	}
	if lay.Format == formatJSONLines {
		return lay, lay.detectJSON(sample, final)
	}
	if strings.HasPrefix(sample, "PAR1\x15") || isBinary(sample) {
		return nil, errors.New("it holds binary data, not CSV or JSON")
	}
	if !final {
		sample = sample[:strings.LastIndexByte(sample, lay.Newline)+1]
	}
	lay.Format = formatCSV
	return lay, lay.detectCSV(req, sample, final || enough && strings.TrimSpace(sample) != "")
}

// isBinary reports whether over a tenth of the bytes are zero, leaving aside the runs at a line's start that a crash leaves.
func isBinary(sample string) bool {
	if strings.IndexByte(sample, 0) < 0 {
		return false
	}
	zeros, size := 0, 0
	for line := range strings.Lines(sample) {
		line = strings.TrimLeft(line, "\x00")
		zeros, size = zeros+strings.Count(line, "\x00"), size+len(line)
	}
	return zeros > size/10 || size == 0
}

// detectNewline picks the carriage return only where it ends most lines alone.
func detectNewline(sample string, final bool) byte {
	if !final {
		sample = strings.TrimRight(sample, "\r")
	}
	paired := strings.Count(sample, "\r\n") + strings.Count(sample, "\r\r\n")
	if strings.Count(sample, "\r")-paired > strings.Count(sample, "\n") {
		return '\r'
	}
	return '\n'
}

func looksLikeJSON(body string) bool {
	opens := func(s string) bool {
		i := jsonscan.Space(s, 1)
		return s[0] == '{' && (i == len(s) || s[i] == '"' || s[i] == '}')
	}
	if body == "" {
		return false
	}
	if rest := strings.TrimLeft(body, "[ \t\r\n"); rest == "" || rest[0] == ']' || opens(rest) {
		return true
	}
	if !strings.Contains(body, "{") {
		return false
	}
	// The first line may be a title, or the end of a row that was cut.
	lines, objects := 0, 0
	for line := range strings.Lines(body) {
		if line = strings.TrimSpace(line); line != "" {
			if lines++; opens(line) {
				objects++
			}
		}
	}
	return 2*objects >= lines
}

// detectJSON tells one object on each line from an array or objects that span lines.
func (l *layout) detectJSON(sample string, final bool) error {
	start := betweenElements(sample)
	first := sample[start:]
	size := elementSize(first, "")
	line, _, whole := strings.Cut(first, string(rune(l.Newline)))
	if !final && !whole && (size == 0 || size == len(first)) {
		return errShortSample
	}
	after := strings.TrimLeft(first[size:], " \t")
	inArray := strings.Contains(sample[:start], "[") && (first == "" || first[0] == '{')
	spansLines := strings.TrimSpace(line) == "{" || size > len(line) && jsonscan.Value(first, 0, 0) == size
	if !inArray && !spansLines && (size == 0 || first[0] != '{' || after == "" || after[0] != ',' && after[0] != '{') {
		return nil
	}
	l.Format = formatJSONStream
	if size == 0 && !final {
		return errShortSample
	}
	lead := string(rune(l.Newline)) + sample[:start]
	opener := lead[strings.LastIndexByte(lead, l.Newline):] + "{"
	flat := strings.Contains(first[:size], strings.TrimSuffix(opener, "{")+`"`)
	if !flat && !strings.Contains(first[:size], opener) && !strings.Contains(opener, "[") {
		l.Opener = opener
	}
	return nil
}

// noteFields adds an object's fields to Columns, nested ones as a.b.
func (l *layout) noteFields(prefix, object string, seen map[string]bool) {
	for name, raw := range jsonscan.Members(object) {
		if len(l.Columns) == mostColumns {
			return
		}
		if name = prefix + textio.UTF8(name); !seen[name] {
			name = strings.Clone(name)
			seen[name], l.Columns = true, append(l.Columns, name)
		}
		if l.Nested == "" && raw[0] == '[' && strings.HasPrefix(raw[jsonscan.Space(raw, 1):], "{") {
			l.Nested = strings.Clone(name)
		}
		if raw[0] == '{' && len(name) < longestLead {
			l.noteFields(name+".", raw, seen)
		}
	}
}
