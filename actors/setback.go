package actors

import (
	"time"

	"go.uber.org/zap"

	"github.com/weir/weir/punctuation"
)

// WatermarkLimit returns the greatest finite watermark that the node may resume with.
// It is the end of time unless watermarks are set back, and again once that has been saved.
func (n *Node) WatermarkLimit() int64 {
	if n.tree == nil || !n.tree.setsBack() {
		return punctuation.EndOfTime
	}
	return int64(n.tree.config.SetBackTo.Sub(time.Unix(0, 0))) // Sub saturates
}

func (t *Tree) setsBack() bool { return !t.config.SetBackTo.IsZero() && t.History().Checkpoints == 0 }

// setBack lowers a saved watermark to the limit. An input that has ended stays ended.
func setBack(watermark, limit int64) int64 {
	if watermark == punctuation.EndOfTime {
		return watermark
	}
	return min(watermark, limit)
}

// setBack lowers all that the runtime saved of a node's event time.
func (n *Node) setBack(saved *savedNode) {
	limit := n.WatermarkLimit()
	if was := max(saved.Watermark, saved.Submitted); setBack(was, limit) < was {
		n.tree.config.Logger.Warn("setting the watermark back", zap.String("operator", n.Name),
			zap.Time("from", time.Unix(0, was)), zap.Time("to", time.Unix(0, limit)))
	}
	saved.Watermark, saved.Submitted, saved.Time = setBack(saved.Watermark, limit), setBack(saved.Submitted, limit), min(saved.Time, limit)
	for name, output := range saved.Outputs {
		output.Watermark = setBack(output.Watermark, limit)
		saved.Outputs[name] = output
	}
}
