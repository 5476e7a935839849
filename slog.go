package weir

import (
	"context"
	"log/slog"
	"maps"
	"slices"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/weir/weir/internal/logfunc"
)

// WithSlog is [WithLogger] for a logger of the standard library, such as slog.Default().
func WithSlog(log *slog.Logger) Option {
	if log == nil {
		return nil
	}
	enabled := zap.LevelEnablerFunc(func(level zapcore.Level) bool { return log.Enabled(context.Background(), slogLevel(level)) })
	return WithLogger(logfunc.New(enabled, func(entry zapcore.Entry, fields []zap.Field) error {
		record := slog.NewRecord(entry.Time, slogLevel(entry.Level), entry.Message, 0)
		if entry.LoggerName != "" {
			record.AddAttrs(slog.String("logger", entry.LoggerName))
		}
		record.AddAttrs(slogAttrs(fields)...)
		return log.Handler().Handle(context.Background(), record)
	}))
}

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
