package plimsoll

import (
	"bytes"
	"time"
)

// Mapper turns each record into none, one or many, in a map step.
type Mapper[R any] interface {
	Map(record R, context *MapContext) error
}

// Process handles keyed records with state and timers, in a process step with one input.
type Process[R any] interface {
	OnRecord(record R, context *Context) error
}

// CoProcess is a [Process] for a step with left and right. Both share each key's state and timers.
type CoProcess[L, R any] interface {
	OnLeft(record L, context *Context) error
	OnRight(record R, context *Context) error
}

// TimerHandler is what a process function must also be, if it registers timers.
type TimerHandler interface {
	OnTimer(timer Timer, context *Context) error
}

// Timer is a timer that is firing.
type Timer struct {
	Time   time.Time
	Domain Domain
	// InputEnded says that it fires only because there is no more input.
	InputEnded bool
}

// NewMap makes a guest of a [Mapper].
func NewMap[R any](mapper Mapper[R]) *Guest {
	g, context := &Guest{author: mapper, interfaces: []string{"mapper"}}, &MapContext{}
	handle := handler(newRecordReader[R](g), mapper.Map)
	g.onRecord = func(in input, _ bool, h host) error {
		context.host, context.record = h, in
		return handle(in, context)
	}
	return g
}

// NewProcess makes a guest of a [Process].
func NewProcess[R any](process Process[R]) *Guest {
	g, context := newProcess(process)
	handle := handler(newRecordReader[R](g), process.OnRecord)
	g.onRecord = func(in input, _ bool, h host) error {
		context.host, context.record = h, in
		return handle(in, context)
	}
	return g
}

// NewCoProcess makes a guest of a [CoProcess].
func NewCoProcess[L, R any](process CoProcess[L, R]) *Guest {
	g, context := newProcess(process)
	g.interfaces = append(g.interfaces, "two-input")
	left, right := handler(newRecordReader[L](g), process.OnLeft), handler(newRecordReader[R](g), process.OnRight)
	g.onRecord = func(in input, isRight bool, h host) error {
		context.host, context.record = h, in
		if isRight {
			return right(in, context)
		}
		return left(in, context)
	}
	return g
}

func newProcess(author any) (*Guest, *Context) {
	g, context := &Guest{author: author, interfaces: []string{"process"}}, &Context{}
	if timers, ok := optional[TimerHandler](g, "timer-handler"); ok {
		g.onTimer = func(timer Timer, h host) error {
			context.host, context.record = h, input{}
			return timers.OnTimer(timer, context)
		}
	}
	return g, context
}

func handler[D, R, C any](read func(D) (R, error), method func(R, C) error) func(D, C) error {
	return func(data D, context C) error {
		record, err := read(data)
		if err != nil {
			return err
		}
		return method(record, context)
	}
}

type recordContext struct {
	keyed
	record input
}

// Raw is the record exactly as it came. It is empty for a timer.
func (c *recordContext) Raw() []byte { return bytes.Clone(c.record.bytes()) }

// Timestamp is that of the record, or the time of the event-time timer, or the zero time.
func (c *recordContext) Timestamp() time.Time { return c.host.timestamp().time() }

// Origin is where the record was read, or nil. Asking makes the call several times slower.
func (c *recordContext) Origin() *Origin { return c.host.origin() }

// Emit sends a []byte as it is, and anything else as JSON.
func (c *recordContext) Emit(record any) { c.host.emit(briefly(record)) }

// MapContext is a map's view of its record.
type MapContext struct{ recordContext }

// EmitKeyed emits a record with a key of its own, for a later step's key = "@key".
func (c *MapContext) EmitKeyed(key, record any) {
	c.host.emitKeyed(string(writeJSON(key)), briefly(record))
}

// Context is a process function's view of its record or timer. It holds the key's state.
type Context struct{ recordContext }

// Watermark is the zero time before the first, and [EndOfTime] once the input has ended.
func (c *Context) Watermark() time.Time { return c.host.watermark().time() }

// EmitTo emits to a side output, which the step's outputs must list.
func (c *Context) EmitTo(tag string, record any) { c.host.emitTo(validText(tag), briefly(record)) }

// RegisterTimer asks for OnTimer for this key. There is one timer per time and domain.
func (c *Context) RegisterTimer(domain Domain, at time.Time) {
	c.host.registerTimer(domain, toMillis(at))
}

// DeleteTimer does nothing if there is no such timer.
func (c *Context) DeleteTimer(domain Domain, at time.Time) { c.host.deleteTimer(domain, toMillis(at)) }

// ClearState deletes all of this key's state. Its timers stay.
func (c *Context) ClearState() { c.host.clear() }

// StateVersion is that of the guest that last wrote this key's state.
func (c *Context) StateVersion() uint32 { return c.host.stateVersion() }

func (c *Context) stateHost() store { return c.host.state() }
