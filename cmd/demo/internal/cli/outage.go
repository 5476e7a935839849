package cli

import (
	"io"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/weir/weir/internal/logfunc"
)

// OutageLog returns a logger that tells w when an operator starts and stops waiting for an outside system, and nothing else.
func OutageLog(w io.Writer) *zap.Logger {
	return logfunc.New(zap.InfoLevel, func(entry zapcore.Entry, fields []zap.Field) error {
		if entry.LoggerName != "outage" {
			return nil
		}
		found := zapcore.NewMapObjectEncoder()
		for _, field := range fields {
			field.AddTo(found)
		}
		if lasted, over := found.Fields["lasted"].(time.Duration); over {
			Say(w, "%s: %s after %v", found.Fields["operator"], entry.Message, lasted.Round(time.Millisecond))
		} else {
			Say(w, "warning: %s: %s: %s", found.Fields["operator"], entry.Message, found.Fields["error"])
		}
		return nil
	})
}
