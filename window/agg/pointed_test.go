package agg

// PointedBytes is [Table.Bytes] without the room that freed slots keep.
func PointedBytes[T, R any](t *Table[T, R]) (total int64) {
	for _, c := range t.columns {
		if groups, ok := c.(interface{ pointedBytes() int64 }); ok {
			total += groups.pointedBytes()
		} else {
			total += c.heldBytes(t.Len())
		}
	}
	return total
}

func (c *groupColumn[T, G, R]) pointedBytes() int64 {
	return c.sets.Bytes() + int64(c.inner.Len()) + PointedBytes(c.inner)
}
