package plimsoll

import (
	"fmt"
	"time"
)

// Aggregate folds a window's records into an accumulator, which starts as the zero value and which
// the host keeps as JSON. It may also be a [Merger].
type Aggregate[R, A any] interface {
	Add(accumulator A, record R, timestamp time.Time) (A, error)
	// Result gives an object whose members join the key and the bounds in the window's result.
	Result(accumulator A, window *Window) (any, error)
}

// Merger joins two accumulators. Sessions need it, and it makes sliding windows cheaper.
type Merger[A any] interface {
	Merge(earlier, later A) (A, error)
}

// WindowFunction gets all of a window's records, in order of timestamp.
type WindowFunction[R any] interface {
	Apply(records []R, context *WindowContext) error
}

// Timing is why a window fired.
type Timing string

// The reasons for a window to fire.
const (
	Early  Timing = "early"
	OnTime Timing = "on_time"
	Late   Timing = "late"
)

// Window is a window that is firing. It runs from Start up to, but not including, End.
type Window struct {
	keyed
	Start, End time.Time
	Timing     Timing
}

// WindowContext is a window function's view of its window.
type WindowContext struct {
	Window
	// Timestamps has that of each record.
	Timestamps []time.Time
}

// Emit sends a []byte as it is, and anything else as JSON.
func (c *WindowContext) Emit(record any) { c.host.emit(briefly(record)) }

type timedRecord struct {
	at   int64
	data []byte
}

func newWindow(start, end int64, timing Timing, h host) *Window {
	return &Window{keyed{surroundings{h}}, fromMillis(start), fromMillis(end), timing}
}

// NewAggregate makes a guest of an [Aggregate].
func NewAggregate[R, A any](aggregate Aggregate[R, A]) *Guest {
	g := &Guest{author: aggregate, interfaces: []string{"aggregate"}}
	read, load, write := newRecordReader[R](g), newLoader[A]("the accumulator"), newBriefWriter[A]()
	g.add = func(saved []byte, data input, at int64) ([]byte, error) {
		record, err := read(data)
		if err != nil {
			return nil, err
		}
		added, err := aggregate.Add(load(saved), record, fromMillis(at))
		if err != nil {
			return nil, err
		}
		return write(added), nil
	}
	g.result = func(saved []byte, window *Window) ([]byte, error) {
		return written(aggregate.Result(load(saved), window))
	}
	if merger, ok := optional[Merger[A]](g, "merger"); ok {
		g.merge = func(earlier, later []byte) ([]byte, error) {
			return written(merger.Merge(load(earlier), load(later)))
		}
	}
	return g
}

// NewWindow makes a guest of a [WindowFunction].
func NewWindow[R any](function WindowFunction[R]) *Guest {
	g := &Guest{author: function, interfaces: []string{"window-function"}}
	read := newRecordReader[R](g)
	// The decoded rows follow each other from the current one on.
	g.apply = func(timed []timedRecord, decoded *decodedRows, window *Window) (err error) {
		records := make([]R, len(timed))
		context := &WindowContext{*window, make([]time.Time, len(timed))}
		for i, each := range timed {
			if records[i], err = read(input{each.data, decoded}); err != nil {
				return fmt.Errorf("%w, in the record %.200s", err, each.data)
			}
			context.Timestamps[i] = fromMillis(each.at)
			if decoded != nil && i+1 < len(timed) {
				decoded.row++
			}
		}
		return function.Apply(records, context)
	}
	return g
}
