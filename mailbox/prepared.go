package mailbox

// delivery is a parcel on a lane, with what its producer has prepared for the consumer, or nil. Both are released together.
type delivery struct {
	parcel, prepared Parcel
	large            bool
}

// Enclose sends some prepared work with the next parcel of one of the mailbox's outgoing lanes.
func (innerMailbox) Enclose(lane *Lane, prepared Parcel) { lane.enclosed = prepared }

// Enclosed returns what came with [Lane.Head], or nil.
func (m innerMailbox) Enclosed(lane *Lane) Parcel {
	m.mu.Lock()
	defer m.mu.Unlock()
	return lane.parcels.at(0).prepared
}
