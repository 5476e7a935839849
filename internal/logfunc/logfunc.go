// Package logfunc makes a zap logger of a function.
package logfunc

import (
	"slices"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// New returns a logger that calls write for each entry of an enabled level, with the logger's fields and then the entry's.
func New(levels zapcore.LevelEnabler, write func(zapcore.Entry, []zap.Field) error) *zap.Logger {
	return zap.New(core{LevelEnabler: levels, write: write})
}

type core struct {
	zapcore.LevelEnabler
	write  func(zapcore.Entry, []zap.Field) error
	fields []zap.Field
}

func (c core) With(fields []zap.Field) zapcore.Core {
	c.fields = slices.Concat(c.fields, fields)
	return c
}

func (c core) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if !c.Enabled(entry.Level) {
		return checked
	}
	return checked.AddCore(entry, c)
}

func (c core) Write(entry zapcore.Entry, fields []zap.Field) error {
	return c.write(entry, slices.Concat(c.fields, fields))
}

func (core) Sync() error { return nil }
