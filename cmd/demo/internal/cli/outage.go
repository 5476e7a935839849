package cli

import (
	"io"
	"slices"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// OutageLog returns a logger that tells w when an operator starts and stops waiting for an outside system, and nothing else.
func OutageLog(w io.Writer) *zap.Logger { return zap.New(outageCore{w: w}) }

type outageCore struct {
	zapcore.Level
	w      io.Writer
	fields []zap.Field
}

func (c outageCore) With(fields []zap.Field) zapcore.Core {
	c.fields = slices.Concat(c.fields, fields)
	return c
}

func (c outageCore) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if entry.LoggerName != "outage" {
		return checked
	}
	return checked.AddCore(entry, c)
}

func (c outageCore) Write(entry zapcore.Entry, fields []zap.Field) error {
	found := zapcore.NewMapObjectEncoder()
	for _, field := range slices.Concat(c.fields, fields) {
		field.AddTo(found)
	}
	if lasted, over := found.Fields["lasted"].(time.Duration); over {
		Say(c.w, "%s: %s after %v", found.Fields["operator"], entry.Message, lasted.Round(time.Millisecond))
	} else {
		Say(c.w, "warning: %s: %s: %s", found.Fields["operator"], entry.Message, found.Fields["error"])
	}
	return nil
}

func (outageCore) Sync() error { return nil }
