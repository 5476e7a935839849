package mailbox

// delivery is a parcel on a lane.
type delivery struct {
	// prepared is nil, or work that the producer has done for the consumer. It is released with the parcel.
	parcel, prepared Parcel
	// large is for [Mailbox.wakeBeside].
	large bool
}

// Enclose sends some prepared work with the next parcel of one of the mailbox's outgoing lanes.
func (innerMailbox) Enclose(lane *Lane, prepared Parcel) { lane.enclosed = prepared }

// Enclosed returns what came with [Lane.Head], or nil.
func (m innerMailbox) Enclosed(lane *Lane) Parcel {
	m.box.mu.Lock()
	defer m.box.mu.Unlock()
	return lane.parcels.at(0).prepared
}
