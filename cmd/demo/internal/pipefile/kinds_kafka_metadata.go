package pipefile

import (
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/connect/file"
	"github.com/weir/weir/connect/kafka"
	"github.com/weir/weir/connect/payload"
	"github.com/weir/weir/typesys"
)

func metadataForm() *form {
	return section("record metadata",
		optional("key", column(), "The key, as text. It is null for a record without one."),
		optional("headers", column(), "The headers, as an object whose values are text or null."),
		optional("timestamp", column(), "The timestamp. A source writes RFC 3339; a sink detects the format, as `event-time` does."),
	)
}

// metadataColumns names the columns of a record's metadata. Each is empty if it is not wanted.
type metadataColumns struct{ key, headers, timestamp string }

func (s *step) metadataColumns() metadataColumns {
	v := s.get("metadata")
	for i, part := range v.parts {
		if slices.ContainsFunc(v.parts[:i], func(other value) bool { return sameName(other.text, part.text) }) {
			s.fault(part, fmt.Errorf("the column %q is already taken", part.text))
		}
	}
	return metadataColumns{v.string("key"), v.string("headers"), v.string("timestamp")}
}

func textOrNull(data []byte) typesys.Value {
	if data == nil {
		return typesys.NullValue()
	}
	return typesys.TextValue(string(data))
}

// bytesOrNil does not go by Missing, since "" and "NA" are good keys.
func bytesOrNil(v typesys.Value) []byte {
	if v.Kind() == typesys.KindNull || v.Kind() == typesys.KindAbsent {
		return nil
	}
	return []byte(v.String())
}

func (c metadataColumns) attach(r row, m kafka.Metadata) row {
	if c.key != "" {
		r = r.With(c.key, textOrNull(m.Key))
	}
	if c.headers != "" {
		names, values := make([]string, len(m.Headers)), make([]typesys.Value, len(m.Headers))
		for i, header := range m.Headers {
			names[i], values[i] = header.Key, textOrNull(header.Value)
		}
		r = r.With(c.headers, typesys.RawValue(typesys.KindObject, typesys.NewRow(names, values).String()))
	}
	if c.timestamp != "" {
		stamp := typesys.NullValue()
		if !m.Time.IsZero() {
			stamp = typesys.TextValue(m.Time.Format("2006-01-02T15:04:05.000Z07:00"))
		}
		r = r.With(c.timestamp, stamp)
	}
	return r
}

func (c metadataColumns) extract(r row, times *file.TimeParser) (m kafka.Metadata, err error) {
	if c.key != "" {
		m.Key = bytesOrNil(r.Get(c.key))
	}
	if headers := r.Get(c.headers); c.headers != "" && !headers.Missing() {
		var object row
		if err := object.UnmarshalJSON([]byte(headers.String())); err != nil {
			return m, fmt.Errorf("the headers in column %q: %w", c.headers, err)
		}
		for name, v := range object.All() {
			m.Headers = append(m.Headers, kafka.Header{Key: name, Value: bytesOrNil(v)})
		}
	}
	if stamp := r.Get(c.timestamp); c.timestamp != "" && !stamp.Missing() {
		nanos, err := times.Parse(stamp.String())
		if err != nil {
			return m, fmt.Errorf("the timestamp in column %q: %w", c.timestamp, err)
		}
		m.Time = time.Unix(0, nanos)
	}
	return m, nil
}

// writesMetadata returns the option that fills a record's metadata, and a codec that leaves those columns out of its value.
func (s *step) writesMetadata() (kafka.SinkOption, payload.Codec[row]) {
	v, columns := s.get("metadata"), s.metadataColumns()
	s.require(!s.has("by") || !v.has("key"), v.get("key"), "give the record's key by one of by and metadata")
	times, err := file.NewTimeParser("", s.zone())
	s.fault(v, err)
	option := kafka.WriteMetadata(func(r row) (kafka.Metadata, error) { return columns.extract(r, times) })
	return option, omitting{codecOf(s.value), s.names(v, s.from("in"))}
}

type omitting struct {
	payload.Codec[row]
	columns []string
}

func (o omitting) Encode(r row) ([]byte, error) { return o.Codec.Encode(omit(r, o.columns)) }
