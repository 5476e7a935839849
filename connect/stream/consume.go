package stream

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/panics"
	"github.com/weir/weir/internal/pump"
	"github.com/weir/weir/typesys"
)

// consumer reads the streams that reach an operator, one after another. All
// that follows a stream on the input, the final too, waits until it has ended.
type consumer struct {
	in     *weir.Input[io.Reader]
	alarm  *weir.Alarm
	reader io.Reader
	pump   *pump.Pump
	onBlob func([]byte) error
	onEnd  func() error
}

// consume adds the input "in". A blob is valid only during onBlob. It cannot be read again, so an error of either function ends the run.
func consume(op *weir.Operator, readers weir.Stream[io.Reader], onBlob func([]byte) error, onEnd func() error) {
	c := &consumer{in: weir.NewInput(op, "in", readers).Pausable(), onBlob: onBlob, onEnd: onEnd}
	c.alarm = weir.NewAlarm(op, func(time.Time) error { return weir.Fatal(c.takeBlob()) })
	c.in.OnTuple(func(reader io.Reader) error {
		if reader == nil {
			return c.in.Reject(reader, errors.New("the reader is nil"))
		}
		c.reader, c.pump = reader, pump.Start(reader, c.alarm.Ring)
		c.in.PauseAll()
		return nil
	})
	op.OnClose(c.closeReader)
}

// takeBlob takes only one, so that a slow consumer holds the reader back.
func (c *consumer) takeBlob() (err error) {
	// A retry would go on with the next blob, and so lose this one.
	defer panics.Into(&err)
	if c.pump == nil || !c.pump.Ready() {
		return nil
	}
	blob, readErr := c.pump.Take(pump.ChunkSize)
	if readErr == nil {
		c.alarm.Ring()
		return c.onBlob(blob)
	}
	if errors.Is(readErr, io.EOF) {
		readErr = nil
	}
	if err := errors.Join(readErr, c.closeReader()); err != nil {
		return fmt.Errorf("reading the stream: %w", err)
	}
	c.in.Resume()
	return c.onEnd()
}

func (c *consumer) closeReader() error {
	if c.pump == nil {
		return nil
	}
	c.pump.Close()
	closer, ok := c.reader.(io.Closer)
	c.reader, c.pump = nil, nil
	if ok {
		return closer.Close()
	}
	return nil
}

// Blobs sends the bytes of each stream as they come, in blobs of up to 64 KiB,
// and a window marker after its end. It closes a reader that is an [io.Closer].
// An error in reading fails the run.
//
// A drain waits for the end of a reader that did not come through [From].
func Blobs(readers weir.Stream[io.Reader]) weir.Stream[[]byte] {
	op := weir.NewOperator(readers.Pipeline(), "streamToBlobs")
	out := weir.NewOutput[[]byte](op, "out", weir.Generating)
	consume(op, readers, func(blob []byte) error {
		out.Submit(bytes.Clone(blob))
		return nil
	}, out.Punctuate)
	return out.Stream()
}

// Lines is [Blobs] for lines, without their LF or CRLF. The last needs no line
// end. One over 10,000,000 bytes fails the run.
func Lines(readers weir.Stream[io.Reader]) weir.Stream[string] {
	op := weir.NewOperator(readers.Pipeline(), "streamToLines")
	out := weir.NewOutput[string](op, "out", weir.Generating)
	var line []byte
	content := func() []byte { return bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r")) }
	consume(op, readers, func(blob []byte) error {
		for part := range bytes.Lines(blob) {
			if line = append(line, part...); len(content()) > typesys.MaxMessageSize {
				return errors.New("a line is longer than the limit of 10,000,000 bytes")
			}
			if part[len(part)-1] == '\n' {
				out.Submit(string(content()))
				line = line[:0]
			}
		}
		return nil
	}, func() error {
		if len(line) > 0 {
			out.Submit(string(content()))
		}
		line = nil
		return out.Punctuate()
	})
	return out.Stream()
}

// To adds a sink that copies each stream to w, reading as [Blobs] does. It does
// not close w. An error in writing fails the run.
func To(readers weir.Stream[io.Reader], w io.Writer) *weir.Operator {
	op := weir.NewOperator(readers.Pipeline(), "writeStream")
	op.Require(w != nil, "the writer is nil")
	consume(op, readers, func(blob []byte) error {
		if _, err := w.Write(blob); err != nil {
			return fmt.Errorf("writing the stream: %w", err)
		}
		return nil
	}, func() error { return nil })
	return op
}
