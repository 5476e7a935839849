package stream_test

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/stream"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/supervisor"
)

func Example() {
	p := weir.New("shout")
	lines := stream.Lines(stream.From(p, strings.NewReader("one\r\n\ntwo")))
	stream.To(stream.FromLines(ops.Map(lines, strings.ToUpper)), os.Stdout)
	if _, err := p.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output:
	// ONE
	//
	// TWO
}

func TestStreamsCrossAsBlobs(t *testing.T) {
	text := strings.Repeat("0123456789", 300_000)
	p := weir.New("copy", weir.WithCredits(1))
	readers := weir.FromSlice(p, []io.Reader{strings.NewReader(text), strings.NewReader(""), iotest.OneByteReader(strings.NewReader("end"))})
	var got strings.Builder
	stream.To(stream.FromBlobs(stream.Blobs(readers)), &got).Named("sink")
	report, err := p.Run(t.Context())
	if streams := report.Operator("sink").In(); err != nil || got.String() != text+"end" || streams != 3 {
		t.Errorf("%d bytes in %d streams, %v", got.Len(), streams, err)
	}
}

func TestABlockedReaderHoldsNothingUp(t *testing.T) {
	for _, deadlines := range []bool{true, false} {
		for _, drain := range []bool{true, false} {
			synctest.Test(t, func(t *testing.T) {
				near, far := net.Pipe()
				defer far.Close()
				var r io.Reader = near
				if !deadlines {
					r = struct{ io.Reader }{near}
				}
				p := weir.New("blocked")
				var got []string
				weir.ToSlice(stream.Lines(stream.From(p, r)), &got)
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				run, err := p.Start(ctx)
				if err != nil {
					t.Fatal(err)
				}
				_, err = io.WriteString(far, "a\nb")
				synctest.Wait()
				if err := errors.Join(err, run.Flush(ctx)); err != nil {
					t.Fatal(err)
				}
				if drain {
					if _, err := run.Drain(ctx); err != nil || strings.Join(got, " ") != "a b" {
						t.Errorf("drained %q, %v", got, err)
					}
					return
				}
				cancel()
				if _, err := run.Wait(); !errors.Is(err, context.Canceled) || errors.Is(err, weir.ErrStuck) {
					t.Errorf("cancelled with %v", err)
				}
			})
		}
	}
}

type negativeReader struct{}

func (negativeReader) Read([]byte) (int, error) { return -1, nil }

func TestFailuresNameTheirCause(t *testing.T) {
	for want, r := range map[string]io.Reader{
		"-1 bytes":   negativeReader{},
		"unplugged":  iotest.ErrReader(errors.New("unplugged")),
		"10,000,000": strings.NewReader(strings.Repeat("x", 10_000_001)),
	} {
		p := weir.New("failing")
		stream.Lines(stream.From(p, r))
		if _, err := p.Run(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	p := weir.New("saved", weir.WithCheckpoints(supervisor.Memory(), 0))
	stream.From(p, strings.NewReader("")).Named("in")
	if err := p.Check(); err == nil || !strings.Contains(err.Error(), "cannot go back") {
		t.Errorf("with checkpoints: %v", err)
	}
}

func TestWatermarksDoNotBlockAStream(t *testing.T) {
	p := weir.New("timed", weir.WithCredits(1), weir.WithBatchSize(1))
	lines := weir.FromSlice(p, []string{"a", "bb", "ccc", "dddd"})
	var got strings.Builder
	stream.To(stream.FromLines(weir.EventTimeUnix(lines, func(s string) int64 { return int64(len(s)) }, time.Second)), &got)
	if _, err := p.Run(t.Context()); err != nil || got.String() != "a\nbb\nccc\ndddd\n" {
		t.Errorf("got %q, %v", got.String(), err)
	}
}

func TestBlobsMayBeKept(t *testing.T) {
	const text = "more blobs than the reader has buffers"
	p := weir.New("kept")
	var blobs [][]byte
	weir.ToSlice(stream.Blobs(weir.FromSlice(p, []io.Reader{iotest.OneByteReader(strings.NewReader(text))})), &blobs)
	if _, err := p.Run(t.Context()); err != nil || string(slices.Concat(blobs...)) != text {
		t.Errorf("got %q, %v", blobs, err)
	}
}
