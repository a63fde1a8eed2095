package plimsoll

import (
	"encoding/json"
	"strings"
	"time"
)

// Action is what a trigger decides for its window.
type Action uint32

// Purging drops the window's contents, but not the trigger's state or timers.
const (
	Continue Action = iota
	Fire
	Purge
	FireAndPurge
)

// Trigger decides when a window fires and when it is purged. It may also be a [StateMerger].
type Trigger[R any] interface {
	// OnRecord is called for each window that takes the record, whose result then includes it.
	OnRecord(record R, timestamp time.Time, window *TriggerContext) (Action, error)
	// OnTimer is called for each of the window's timers, and at the time when the window is dropped.
	OnTimer(timer Timer, window *TriggerContext) (Action, error)
}

// StateMerger gives the value of a trigger's state, if two sessions that merge both have one.
type StateMerger interface {
	MergeState(name string, earlier, later json.RawMessage) (any, error)
}

// TriggerContext is a trigger's view of one window of one key. It holds that window's state.
type TriggerContext struct {
	keyed
	Start, End time.Time
	// LastInstant is what the watermark must reach for the window to be complete.
	LastInstant time.Time
}

func newTriggerContext(start, end int64, h host) *TriggerContext {
	return &TriggerContext{keyed{surroundings{h}}, fromMillis(start), fromMillis(end), fromMillis(end - 1)}
}

// Watermark is the zero time before the first, and [EndOfTime] once the input has ended.
func (c *TriggerContext) Watermark() time.Time { return c.host.watermark().time() }

// RegisterTimer asks for OnTimer for this window. There is one timer per time and domain.
func (c *TriggerContext) RegisterTimer(domain Domain, at time.Time) {
	c.host.registerTimer(domain, toMillis(at))
}

// DeleteTimer does nothing if there is no such timer.
func (c *TriggerContext) DeleteTimer(domain Domain, at time.Time) {
	c.host.deleteTimer(domain, toMillis(at))
}

// ClearState deletes all of this window's state. Its timers stay.
func (c *TriggerContext) ClearState() { c.host.clear() }

func (c *TriggerContext) stateHost() store { return c.host.state() }

// NewTrigger makes a guest of a [Trigger].
func NewTrigger[R any](trigger Trigger[R]) *Guest {
	g, read := &Guest{author: trigger, interfaces: []string{"trigger"}, decideOnTimer: trigger.OnTimer}, newReader[R]()
	g.decideOnRecord = func(data []byte, at int64, window *TriggerContext) (Action, error) {
		record, err := read(data)
		if err != nil {
			return Continue, err
		}
		return trigger.OnRecord(record, fromMillis(at), window)
	}
	if merger, ok := optional[StateMerger](g, "trigger-merger"); ok {
		g.mergeState = func(name string, earlier, later []byte) ([]byte, error) {
			// A map's entries go by the map's name.
			name, _, _ = strings.Cut(name, "\x00")
			return written(merger.MergeState(name, earlier, later))
		}
	}
	return g
}
