package tour

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/wait"
)

// Terminal styles, as SGR parameters.
const (
	bold   = "1"
	dim    = "2"
	red    = "31"
	green  = "32"
	yellow = "33"
	cyan   = "36"
)

// narrator runs the story and says what happens. Every figure that it prints is read from a run.
type narrator struct {
	out    io.Writer
	beat   time.Duration
	colour bool

	newest time.Time
	err    error // the first from out
}

func (n *narrator) say(format string, args ...any) {
	if n.err == nil {
		_, n.err = fmt.Fprintf(n.out, format+"\n", args...)
	}
}

func (n *narrator) styled(style, format string, args ...any) string {
	text := fmt.Sprintf(format, args...)
	if !n.colour {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}

func (n *narrator) wait(ctx context.Context, beats int) error {
	if n.err != nil {
		return n.err
	}
	wait.Sleep(ctx, time.Duration(beats)*n.beat)
	return ctx.Err()
}

func (n *narrator) tell(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	faulty, err := openShop(ctx, true)
	if err != nil {
		return err
	}
	defer func() {
		cancel()
		<-faulty.run.Done()
	}()

	n.say("%s  revenue per city, in one-minute windows", n.styled(bold, "Weir tour:"))
	if err := n.chapter(ctx, faulty, calmOrders, "1. Orders arrive out of order",
		fmt.Sprintf("The watermark trails the newest order by %v, and closes the windows it passes.", storyLag)); err != nil {
		return err
	}
	if err := n.chapter(ctx, faulty, roughOrders, "2. An operator panics",
		"Its supervisor restarts it, and it tries the same order again."); err != nil {
		return err
	}
	shown := len(faulty.totals)
	if _, err := faulty.run.Drain(ctx); err != nil {
		return err
	}
	n.say("   %s", n.styled(dim, "end of input"))
	n.sayClosed(faulty.totals[shown:])
	if err := n.wait(ctx, 1); err != nil {
		return err
	}
	clean, err := runWithoutFault(ctx)
	if err != nil {
		return err
	}
	return n.compare(faulty, clean)
}

func (n *narrator) chapter(ctx context.Context, s *shop, orders []Order, title, lead string) error {
	n.say("\n%s\n   %s\n", n.styled(bold, "%s", title), lead)
	n.say("   %s", n.styled(dim, "%-8s  %-6s  %5s   %s", "placed", "city", "euros", "watermark"))
	if err := n.wait(ctx, 2); err != nil {
		return err
	}
	for _, o := range orders {
		e, err := s.take(ctx, o)
		if err != nil {
			return err
		}
		n.sayEffect(o, e)
		if err := n.wait(ctx, 1+len(e.closed)+3*len(e.restarts)); err != nil {
			return err
		}
	}
	return nil
}

func (n *narrator) sayEffect(o Order, e effect) {
	remark := ""
	switch {
	case e.late:
		remark = n.styled(yellow, "    too late: sent to the late output")
	case o.At.Before(n.newest):
		remark = n.styled(cyan, "    %v out of order, still counted", n.newest.Sub(o.At))
	default:
		n.newest = o.At
	}
	n.say("   %s  %-6s  %5d   %s%s", clock(o.At), o.City, o.Euros, n.styled(dim, "%s", clock(e.watermark)), remark)
	for _, r := range e.restarts {
		n.say("     %s", n.styled(red, "✗ %s, %s: %v", r.Operator, r.Place, r.Err))
		n.say("     %s", n.styled(yellow, "↻ restarted with its watermark kept at %s", clock(r.Watermark)))
		n.say("     %s", n.styled(yellow, "↻ and its open window: %s had %d, and now has %d", o.City, sum(e.before), sum(e.after)))
	}
	n.sayClosed(e.closed)
}

// sayClosed prints a line for each window. Results come in the order of their windows.
func (n *narrator) sayClosed(totals []total) {
	var cities []string
	for i, t := range totals {
		cities = append(cities, fmt.Sprintf("%s %d", t.Key, t.Value))
		if i+1 == len(totals) || !totals[i+1].End.Equal(t.End) {
			n.say("     %s", n.styled(green, "✓ window %s closes: %s", span(t), strings.Join(cities, ", ")))
			cities = nil
		}
	}
}

func (n *narrator) compare(faulty, clean *shop) error {
	n.say("\n%s\n   The same orders again, through a pipeline that does not panic.\n", n.styled(bold, "3. The crash changed no answer"))
	const row = "%-11s  %-6s  %10v  %8v"
	n.say("   %s", n.styled(dim, row, "window", "city", "with panic", "without"))
	for i, t := range faulty.totals[:min(len(faulty.totals), len(clean.totals))] {
		n.say("   "+row, span(t), t.Key, t.Value, clean.totals[i].Value)
	}
	n.say("   "+row, "late orders", "", len(faulty.late), len(clean.late))
	n.say("   "+row, "restarts", "", len(faulty.run.Report().Restarts), len(clean.run.Report().Restarts))
	if !slices.Equal(faulty.totals, clean.totals) || !slices.Equal(faulty.late, clean.late) {
		return errors.New("the run with a panic and the run without gave different answers")
	}
	n.say("\n   %s", n.styled(green, "✓ All %d results are identical.", len(clean.totals)))
	n.say("\nNext: %s for the live page, or %s.", n.styled(bold, "demo tour --ui"), n.styled(bold, "demo aggregate --help"))
	return n.err
}

func clock(t time.Time) string { return t.Format(time.TimeOnly) }

func span(t total) string { return t.Start.Format("15:04") + "-" + t.End.Format("15:04") }

func sum(totals []total) (euros int64) {
	for _, t := range totals {
		euros += t.Value
	}
	return euros
}
