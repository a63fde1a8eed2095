package plimsoll

import "iter"

// BroadcastHandler is what a process function must also be, in a step with broadcast. Every worker
// calls it for its own copy of the state, so it must not use random numbers.
type BroadcastHandler[B any] interface {
	OnBroadcast(record B, context *BroadcastContext) error
}

// BroadcastProcess is a [Process] that handles a broadcast stream too.
type BroadcastProcess[R, B any] interface {
	Process[R]
	BroadcastHandler[B]
}

// BroadcastCoProcess is a [CoProcess] that handles a broadcast stream too.
type BroadcastCoProcess[L, R, B any] interface {
	CoProcess[L, R]
	BroadcastHandler[B]
}

// NewBroadcastProcess makes a guest of a [BroadcastProcess].
func NewBroadcastProcess[R, B any](process BroadcastProcess[R, B]) *Guest {
	return withBroadcast[B](NewProcess[R](process), process)
}

// NewBroadcastCoProcess makes a guest of a [BroadcastCoProcess].
func NewBroadcastCoProcess[L, R, B any](process BroadcastCoProcess[L, R, B]) *Guest {
	return withBroadcast[B](NewCoProcess[L, R](process), process)
}

func withBroadcast[B any](g *Guest, author BroadcastHandler[B]) *Guest {
	handle, context := handler(newReader[B](), author.OnBroadcast), &BroadcastContext{}
	g.interfaces = append(g.interfaces, "broadcast-handler")
	g.onBroadcast = func(data []byte, h host) error {
		context.host, context.record = h, whole(data)
		return handle(data, context)
	}
	return g
}

// BroadcastContext is a process function's view of a broadcast record, which has no key.
type BroadcastContext struct{ recordContext }

// EmitTo emits to a side output, which the step's outputs must list.
func (c *BroadcastContext) EmitTo(tag string, record any) {
	c.host.emitTo(validText(tag), writeRecord(record))
}

// ReadsBroadcast is what can read broadcast state: a [Context] or a [BroadcastContext].
type ReadsBroadcast interface {
	broadcastScope() Stateful
}

type sharedScope struct{ shared store }

func (s sharedScope) stateHost() store { return s.shared }

func (c *Context) broadcastScope() Stateful { return sharedScope{c.host.broadcast()} }

func (c *BroadcastContext) broadcastScope() Stateful { return sharedScope{c.host.broadcast()} }

// BroadcastState is a map that all keys share. Only OnBroadcast changes it.
type BroadcastState[K, T any] struct{ entries MapState[K, T] }

// NewBroadcastState takes a name that none of the function's other broadcast state has.
func NewBroadcastState[K, T any](name string) BroadcastState[K, T] {
	return BroadcastState[K, T]{NewMapState[K, T](name)}
}

// Get gives the zero value and false if the key is absent.
func (s BroadcastState[K, T]) Get(context ReadsBroadcast, key K) (T, bool) {
	return s.entries.Get(context.broadcastScope(), key)
}

// All gives the entries in the order of their keys' JSON text.
func (s BroadcastState[K, T]) All(context ReadsBroadcast) iter.Seq2[K, T] {
	return s.entries.All(context.broadcastScope())
}

// Set adds or replaces an entry.
func (s BroadcastState[K, T]) Set(context *BroadcastContext, key K, value T) {
	s.entries.Set(context.broadcastScope(), key, value)
}

// Delete does nothing if the key is absent.
func (s BroadcastState[K, T]) Delete(context *BroadcastContext, key K) {
	s.entries.Delete(context.broadcastScope(), key)
}

// Clear deletes every entry.
func (s BroadcastState[K, T]) Clear(context *BroadcastContext) {
	s.entries.Clear(context.broadcastScope())
}
