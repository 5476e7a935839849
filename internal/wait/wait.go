// Package wait holds the ways in which goroutines wait for time and for each other.
package wait

import (
	"context"
	"time"
)

// For waits for a signal, which may be nil, but no longer than given. It reports whether ctx is still alive.
func For(ctx context.Context, signal <-chan struct{}, longest time.Duration) bool {
	select {
	case <-signal:
	case <-time.After(longest):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Sleep reports whether the time passed before ctx ended.
func Sleep(ctx context.Context, length time.Duration) bool { return For(ctx, nil, length) }

// AfterFunc is [time.AfterFunc] with a stop, to be called once, that waits for f if that has started, and reports whether it had.
func AfterFunc(delay time.Duration, f func()) (stop func() (ran bool)) {
	done := make(chan struct{})
	timer := time.AfterFunc(delay, func() {
		defer close(done)
		f()
	})
	return func() bool {
		ran := !timer.Stop()
		if ran {
			<-done
		}
		return ran
	}
}

// Notify signals on a channel of capacity one, without waiting.
func Notify(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// Closed reports whether a channel on which nothing is sent has been closed.
func Closed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

// Broadcast wakes all who wait for it. The zero value is ready, and its owner locks it.
type Broadcast struct{ next chan struct{} }

// Next returns a channel that the next Raise closes.
func (b *Broadcast) Next() <-chan struct{} {
	if b.next == nil {
		b.next = make(chan struct{})
	}
	return b.next
}

// Raise wakes those who have called Next.
func (b *Broadcast) Raise() {
	if b.next != nil {
		close(b.next)
		b.next = nil
	}
}
