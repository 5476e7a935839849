package actors

import (
	"fmt"
	"reflect"
	"unsafe"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/weir/weir/internal/keyed"
	"github.com/weir/weir/internal/prefetch"
)

// Partitions gives the keys of one shard their actors, up to the resident cap.
// An actor whose key has gone serves the next new key, since spawning and
// stopping one costs as much as a few hundred tuples.
type Partitions[K comparable] struct {
	shard  *Shard
	hasher keyed.Hasher[K]
	residents[K]

	// each is the [Partitions.CallEach] in progress, and runEach its task for one actor.
	each    callEach
	runEach func() error
}

// residents has an entry in each list for every handle but 0, the pooled actor's.
// The lists are apart so that holding a partition does not fetch its actor.
type residents[K comparable] struct {
	byKey    keyed.Directory
	tenants  []tenant[K]
	children []*child
	vacant   []int32
}

// tenant is the key that an actor serves.
type tenant[K comparable] struct {
	key   K
	tag   keyed.Tag
	holds int32
}

// callEach says that an actor is to run task for next, and go on until end.
type callEach struct {
	task      func(i int) error
	next, end int
}

// NewPartitions returns a set with no keys.
func NewPartitions[K comparable](shard *Shard) *Partitions[K] {
	p := &Partitions[K]{shard: shard, hasher: keyed.NewHasher[K]()}
	p.runEach = p.each.run
	shard.node.Hooks.Forget = append(shard.node.Hooks.Forget, func() { p.residents = residents[K]{} })
	return p
}

// Acquire returns the handle of the key's actor, which it keeps until each Acquire is released.
func (p *Partitions[K]) Acquire(key K) int32 {
	tag := keyed.TagOf(p.hasher.Hash(key))
	p.byKey.Reserve(1)
	place, handle := p.byKey.Seek(tag, tag.Home())
	for ; handle != keyed.Absent; place, handle = p.byKey.Seek(tag, place+1) {
		if t := &p.tenants[handle-1]; keyed.Equal(t.key, key) {
			t.holds++
			return handle
		}
	}
	if handle = p.vacancy(); handle != 0 {
		p.byKey.Add(place, tag, handle)
		p.tenants[handle-1] = tenant[K]{key, tag, 1}
	}
	return handle
}

func (p *Partitions[K]) vacancy() int32 {
	n := p.shard.node
	if last := len(p.vacant) - 1; last >= 0 {
		handle := p.vacant[last]
		p.vacant = p.vacant[:last]
		return handle
	}
	limit := n.tree.config.ResidentCap
	if p.shard.self != nil {
		limit /= len(n.shards)
	}
	if len(p.children) >= limit {
		return 0
	}
	c := &child{nursery: p.shard.pooled.nursery}
	p.children, p.tenants = append(p.children, c), append(p.tenants, tenant[K]{})
	// A key that is restored before its shard has started gets its actor with its first task.
	if p.shard.ctx != nil {
		c.spawn()
	}
	return int32(len(p.children))
}

// Release undoes one Acquire.
func (p *Partitions[K]) Release(handle int32) {
	if handle == 0 {
		return
	}
	t := &p.tenants[handle-1]
	t.holds--
	if t.holds != 0 {
		return
	}
	place, found := p.byKey.Seek(t.tag, t.tag.Home())
	for found != handle {
		place, found = p.byKey.Seek(t.tag, place+1)
	}
	p.byKey.Remove(place)
	*t, p.vacant = tenant[K]{}, append(p.vacant, handle)
}

func (p *Partitions[K]) actor(handle int32) *child {
	if handle == 0 {
		return &p.shard.pooled
	}
	return p.children[handle-1]
}

// PID returns the actor behind a handle, or nil if it has not been needed yet.
func (p *Partitions[K]) PID(handle int32) *actor.PID { return p.actor(handle).pid }

// Call runs task in the key's actor, restarting it and trying again as the policy says.
func (p *Partitions[K]) Call(handle int32, key K, task func() error) error {
	c := p.actor(handle)
	if c.attempt(task, false) == nil {
		return nil
	}
	return c.persist(task, DescribeKey(key))
}

// CallEach does Call with task(i) for each handle in turn, and returns how many
// succeeded before one did not. Neighbours that share an actor share a message,
// so the tasks may neither submit nor set state.
func (p *Partitions[K]) CallEach(handles []int32, keyOf func(i int) K, task func(i int) error) (done int, err error) {
	p.warm(handles)
	each := &p.each
	for *each = (callEach{task: task}); each.next < len(handles); {
		handle := handles[each.next]
		for each.end = each.next + 1; each.end < len(handles) && handles[each.end] == handle; {
			each.end++
		}
		if c := p.actor(handle); c.attempt(p.runEach, false) != nil {
			each.end = each.next + 1
			if err := c.persist(p.runEach, DescribeKey(keyOf(each.next))); err != nil {
				return each.next, err
			}
		}
	}
	return len(handles), nil
}

func (e *callEach) run() error {
	for ; e.next < e.end; e.next++ {
		if err := e.task(e.next); err != nil {
			return err
		}
	}
	return nil
}

// warm fetches what a message to each actor will touch, and the Release that
// tends to follow, so that the cache misses overlap.
func (p *Partitions[K]) warm(handles []int32) {
	for _, handle := range handles {
		if handle != 0 {
			prefetch.Record(p.children[handle-1])
			prefetch.Record(&p.tenants[handle-1])
		}
	}
	for _, handle := range handles {
		if handle != 0 && p.children[handle-1].ctx != nil {
			c := p.children[handle-1]
			prefetch.Record(c.box)
			// Proto.Actor does not export the struct behind its context.
			context := reflect.ValueOf(c.ctx).UnsafePointer()
			prefetch.Lines(context, unsafe.Add(context, reflect.TypeOf(c.ctx).Elem().Size()-1))
			p.byKey.Prefetch(p.tenants[handle-1].tag)
		}
	}
}

// Retry is Call for a task whose first attempt ran elsewhere and failed with cause.
func (p *Partitions[K]) Retry(handle int32, key K, cause error, task func() error) error {
	c := p.actor(handle)
	if c.attempt(func() error { return cause }, true) == nil {
		return nil
	}
	return c.persist(task, DescribeKey(key))
}

// DescribeKey names a key in an error.
func DescribeKey[K any](key K) string { return fmt.Sprintf("key %.200q", fmt.Sprint(key)) }
