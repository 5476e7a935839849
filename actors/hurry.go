package actors

// MustFinish reports whether a flush is waiting for the source to submit all of its input.
func (n innerNode) MustFinish() bool { return n.node.NeverWaits && n.node.tree.flushes.Load() > 0 }

// hurry tells the sources that a flush covers to wait for nothing, until done is called.
func (t *Tree) hurry() (done func()) {
	t.flushes.Add(1)
	for _, n := range t.nodes {
		if n.NeverWaits && n.Hooks.Interrupt != nil {
			n.Hooks.Interrupt()
		}
	}
	return func() { t.flushes.Add(-1) }
}
