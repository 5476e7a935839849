package weir

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/weir/weir/internal/keyedop"
)

// KeyedState is a [State] for each key. Changes stand once their handler has
// returned, are taken back if it fails, and are saved in checkpoints. As with
// State, a change made through a pointer, map or slice inside a value is not taken back.
// Make such a change in the call that got the value, or a checkpoint may miss it.
//
// Its size counts toward the operator's report and [WithStateBudget].
type KeyedState[K comparable, S any] struct {
	op       *Operator
	part     *keyedop.Part[K, S]
	lifetime time.Duration
}

// NewKeyedState declares keyed state of the operator, under a name unique within it.
func NewKeyedState[K comparable, S any](op *Operator, name string) *KeyedState[K, S] {
	s := &KeyedState[K, S]{op: op, part: keyedop.NewPart[K, S](op.declared, name)}
	op.OnExplain(func(Load) []Note {
		if s.lifetime > 0 {
			return nil
		}
		return []Note{{Kind: NoteUnbounded, Text: fmt.Sprintf("its state %q keeps every key that it does not delete; bound it with ExpireAfter", name)}}
	})
	return s
}

// ExpireAfter declares that a key is removed once lifetime has passed since it
// was last set. In event time that counts from the latest tuple that set it, and
// the end of input expires every key. Reports count them as dropped, "state expired".
//
// Expired, which may be nil, is then called with the value. It is a handler like
// that of [NewTimers], and may submit.
func (s *KeyedState[K, S]) ExpireAfter(lifetime time.Duration, domain TimeDomain, expired func(key K, value S) error) *KeyedState[K, S] {
	if !s.op.Require(lifetime > 0 && s.lifetime == 0, "keyed state takes one expiry, with a lifetime above zero") {
		return s
	}
	expiry := keyedop.Expiry[K, S]{Count: new(s.op.DropCounter("state expired"))}
	if expired != nil {
		expiry.Handler = func(key K, value S, _ int64) error { return expired(key, value) }
	}
	s.lifetime = lifetime
	s.part.Schedule(domain, expiry)
	return s
}

// Get returns the key's value, or the zero value and false. It does not put off expiry.
func (s *KeyedState[K, S]) Get(key K) (value S, found bool) { return s.part.Get(key) }

// Set replaces the key's value. It is for handlers.
func (s *KeyedState[K, S]) Set(key K, value S) {
	if s.lifetime == 0 {
		s.part.Put(key, value, keyedop.NoDeadline)
		return
	}
	due := s.part.After(key, s.lifetime)
	// A tuple that comes out of order does not shorten the key's life.
	if old := s.part.Deadline(key); old != keyedop.NoDeadline {
		due = max(due, old)
	}
	s.part.Put(key, value, due)
}

// Delete removes the key, if it is there. It is for handlers.
func (s *KeyedState[K, S]) Delete(key K) { s.part.Remove(key) }

// Len returns the number of keys.
func (s *KeyedState[K, S]) Len() int { return s.part.Len() }

// All yields the keys in order, with their values. The loop may set and delete;
// keys that it adds are not visited.
func (s *KeyedState[K, S]) All() iter.Seq2[K, S] { return s.part.All() }

// Query is [KeyedState.Get] from outside the operator, through the key's actor. Any
// goroutine may call it during the run. The value is a plain copy: if handlers
// change what it points to, read it within [Operator.Query] instead.
func (s *KeyedState[K, S]) Query(ctx context.Context, key K) (value S, found bool, err error) {
	err = s.op.Query(ctx, func() (err error) {
		value, found, err = s.part.Ask(key)
		return err
	})
	return value, found, err
}
