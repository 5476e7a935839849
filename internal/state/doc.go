// Package state is what every stateful operator stands on: a [Table] gives each key
// a slot, a [Column] holds further values by slot, a [Queue] orders timers, and an
// [Account] adds up their memory. A [Log] saves the slots that have changed, and a [Spill]
// holds entries on disk. Nothing here knows of actors, clocks or locks.
package state
