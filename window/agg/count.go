package agg

// Count counts tuples.
func Count[T any]() Aggregate[T, int64] {
	extract := func(T) struct{} { return struct{}{} }
	return aggregateOf(extract, &kernel[struct{}, int64, int64]{
		name:         "Count",
		add:          func(count *int64, _ struct{}, _ int64) { *count++ },
		merge:        func(dst, src *int64) { *dst += *src },
		result:       func(count *int64) (int64, error) { return *count, nil },
		ignoresTuple: true,
		fold:         foldCount,
		merged: func(acc cell[int64], rows []row) (count int64) {
			for _, r := range rows {
				count += *acc.in(r)
			}
			return count
		},
		fastReader: func(c *stackColumn[struct{}, int64, int64]) queueReader {
			return &countReader{span: c.span, out: c.out}
		},
	})
}

func foldCount(acc cell[int64], rows []row, _ []struct{}) {
	for _, r := range rows {
		if r != nil {
			*acc.in(r)++
		}
	}
}

type countReader struct {
	span *span
	out  *int64
}

func (c *countReader) read() error {
	*c.out = c.span.tail - c.span.head
	return nil
}
