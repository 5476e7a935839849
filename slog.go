package weir

import (
	"context"
	"log/slog"
	"maps"
	"slices"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// WithSlog is [WithLogger] for a logger of the standard library, such as slog.Default().
func WithSlog(log *slog.Logger) Option {
	if log == nil {
		return nil
	}
	return WithLogger(zap.New(slogCore{log.Handler()}))
}

// slogCore writes zap's entries to a handler.
type slogCore struct{ handler slog.Handler }

// slogLevel relies on both packages having Info at zero, with zap's levels one apart and slog's four.
func slogLevel(level zapcore.Level) slog.Level { return 4 * slog.Level(min(level, zapcore.ErrorLevel)) }

func slogAttrs(fields []zap.Field) (attrs []slog.Attr) {
	for _, field := range fields {
		encoded := zapcore.NewMapObjectEncoder()
		field.AddTo(encoded)
		for _, name := range slices.Sorted(maps.Keys(encoded.Fields)) {
			attrs = append(attrs, slog.Any(name, encoded.Fields[name]))
		}
	}
	return attrs
}

func (c slogCore) Enabled(level zapcore.Level) bool {
	return c.handler.Enabled(context.Background(), slogLevel(level))
}

func (c slogCore) With(fields []zap.Field) zapcore.Core {
	return slogCore{c.handler.WithAttrs(slogAttrs(fields))}
}

func (c slogCore) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if !c.Enabled(entry.Level) {
		return checked
	}
	return checked.AddCore(entry, c)
}

func (c slogCore) Write(entry zapcore.Entry, fields []zap.Field) error {
	record := slog.NewRecord(entry.Time, slogLevel(entry.Level), entry.Message, 0)
	if entry.LoggerName != "" {
		record.AddAttrs(slog.String("logger", entry.LoggerName))
	}
	record.AddAttrs(slogAttrs(fields)...)
	return c.handler.Handle(context.Background(), record)
}

func (slogCore) Sync() error { return nil }
