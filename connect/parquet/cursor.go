package parquet

import (
	"errors"
	"fmt"
	"io"
	"strings"

	pq "github.com/parquet-go/parquet-go"

	"github.com/weir/weir/internal/fault"
)

// cursor goes through the values of one column in one row group. It raises its errors; see [fault.Raise].
type cursor struct {
	column *pq.Column
	pages  pq.Pages
	page   pq.Page
	values pq.ValueReader
	// ahead is the part of buffer that has not been taken.
	buffer, ahead []pq.Value
}

// more reports whether there is another value. Earlier ones are then no longer valid.
func (c *cursor) more() bool { return len(c.ahead) > 0 || c.refill() }

func (c *cursor) refill() bool {
	if c.buffer == nil {
		c.buffer = make([]pq.Value, 256)
	}
	for c.pages != nil {
		if c.page != nil {
			n, err := c.values.ReadValues(c.buffer)
			if c.check(err); n > 0 {
				c.ahead = c.buffer[:n]
				return true
			}
			pq.Release(c.page)
		}
		var err error
		if c.page, err = c.pages.ReadPage(); err != nil {
			c.check(err)
			c.check(c.pages.Close())
			c.page, c.pages = nil, nil
			break
		}
		c.values = c.page.Values()
	}
	return false
}

func (c *cursor) check(err error) {
	if err != nil && !errors.Is(err, io.EOF) {
		fault.Raise(c.describe(err))
	}
}

func (c *cursor) describe(err error) error {
	return fmt.Errorf("column %q: %w", strings.Join(c.column.Path(), "."), err)
}

func (c *cursor) peek() *pq.Value {
	if !c.more() {
		fault.Raise(c.describe(errors.New("it has fewer values than the file has rows")))
	}
	return &c.ahead[0]
}

func (c *cursor) take() *pq.Value {
	v := c.peek()
	c.ahead = c.ahead[1:]
	return v
}

// finish ends a row group.
func (c *cursor) finish() error {
	if c.more() {
		return c.describe(errors.New("it has more values than the file has rows"))
	}
	return nil
}
