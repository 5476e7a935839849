package cli

import (
	"errors"
	"time"

	"github.com/spf13/cobra"
)

// SetBackFlag names the flag that [DeclareSetBack] adds.
const SetBackFlag = "set-watermark-back"

// DeclareSetBack adds the flag that gives the time of weir.WithWatermarkSetBack.
func DeclareSetBack(cmd *cobra.Command, to *time.Time) {
	cmd.Flags().Func(SetBackFlag, "on resuming, set a watermark that is later back to `TIME`: now, or one like 2026-01-31T09:00:00Z", func(text string) (err error) {
		if text == "now" {
			*to = time.Now()
			return nil
		}
		if *to, err = time.Parse(time.RFC3339, text); err != nil || to.Year() < 1678 || to.Year() > 2261 {
			return errors.New("give now, or a time like 2026-01-31T09:00:00Z in the years 1678 to 2261")
		}
		return nil
	})
}
