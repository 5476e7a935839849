package mailbox

import "sync/atomic"

// LaneConfig describes a connection to [Connect].
type LaneConfig struct {
	// Credits is how many batches may wait before the producer stops taking input.
	Credits int
	// Control marks a lane whose tuples cause no output, so it is served even
	// when its consumer is out of credit.
	Control bool
	// ClosesCycle marks a lane that feeds back. Credits around a cycle would
	// deadlock, so it has no limit and is served first instead.
	ClosesCycle bool
}

// Lane is the queue of one connection. It is also the message that tells the
// consumer to work on the lane's first parcel.
//
// Credits are a soft limit: a push never fails or waits, so a producer can
// always finish its step. It then takes no more input until credits return.
type Lane struct {
	LaneConfig
	producer, consumer *Mailbox
	index              int
	fusable            bool
	enclosed           Parcel // only the producer uses it

	// Guarded by consumer.mu.
	parcels queue[delivery]
	paused  bool

	length atomic.Int32
	// exhausted is set when the lane fills and cleared when it is half empty,
	// so that the producer wakes once for many batches, or sooner by ReturnCredits.
	exhausted atomic.Bool
}

// Connect adds a lane between two mailboxes that have not started.
func Connect(producer, consumer *Mailbox, config LaneConfig) *Lane {
	lane := &Lane{LaneConfig: config, producer: producer, consumer: consumer, index: len(consumer.incoming)}
	consumer.incoming = append(consumer.incoming, lane)
	producer.outgoing = append(producer.outgoing, lane)
	return lane
}

// Index returns the lane's place among its consumer's lanes.
func (l *Lane) Index() int { return l.index }

// Len returns how many batches wait on the lane, the one being worked on included.
func (l *Lane) Len() int { return int(l.length.Load()) }

// Exhausted reports whether the lane holds its producer back.
func (l *Lane) Exhausted() bool { return l.exhausted.Load() }

func (l *Lane) push(parcel Parcel, large bool) {
	m := l.consumer
	m.mu.Lock()
	l.parcels.push(delivery{parcel, l.enclosed, large})
	l.enclosed = nil
	l.length.Store(int32(l.parcels.size))
	if l.parcels.size >= l.Credits && !l.ClosesCycle {
		l.exhausted.Store(true)
	}
	switch {
	case !m.canServe(l, m.OutOfCredit()):
	case l.fusable && m.cheap && m.canLend():
		l.producer.hosting.Store(true)
		defer l.producer.endHosting()
		m.serveHere()
	default:
		m.wakeBeside(large)
	}
	m.mu.Unlock()
}

// Head returns the first parcel. Only the consumer calls it, on a lane that it was handed.
func (l *Lane) Head() Parcel {
	l.consumer.mu.Lock()
	defer l.consumer.mu.Unlock()
	return l.parcels.at(0).parcel
}

// Pop releases the first parcel and returns its credit. Until then the parcel
// stays on the lane, so a restart of the consumer loses neither.
func (l *Lane) Pop() {
	l.consumer.mu.Lock()
	done := l.parcels.pop()
	l.length.Store(int32(l.parcels.size))
	replenished := l.replenish(l.Credits / 2)
	l.consumer.mu.Unlock()
	if done.prepared != nil {
		done.prepared.Release()
	}
	if batch, ok := done.parcel.(interface{ release(busy bool) }); ok {
		batch.release(l.Len() > 0)
	} else {
		done.parcel.Release()
	}
	if replenished {
		l.wakeProducer(done.large)
	}
}

// replenish ends the lane's exhaustion if it has at most so many parcels. It needs the consumer's lock.
func (l *Lane) replenish(most int) bool {
	replenished := l.parcels.size <= most && l.exhausted.Load()
	if replenished {
		l.exhausted.Store(false)
	}
	return replenished
}

func (l *Lane) wakeProducer(beside bool) {
	l.producer.mu.Lock()
	defer l.producer.mu.Unlock()
	l.producer.wakeBeside(beside)
}

// Parcels returns what waits on the lane, oldest first.
func (l *Lane) Parcels() []Parcel {
	l.consumer.mu.Lock()
	defer l.consumer.mu.Unlock()
	parcels := make([]Parcel, l.parcels.size)
	for i := range parcels {
		parcels[i] = l.parcels.at(i).parcel
	}
	return parcels
}

// SetPaused stops or resumes serving the lane. Only the consumer calls it.
func (l *Lane) SetPaused(paused bool) {
	l.consumer.mu.Lock()
	defer l.consumer.mu.Unlock()
	l.paused = paused
}
