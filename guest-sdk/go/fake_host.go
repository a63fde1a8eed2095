//go:build !wasm

package plimsoll

import (
	"maps"
	"slices"
	"time"
)

// Emitted is a record that a function emitted in a test.
type Emitted struct {
	Record    string
	Timestamp time.Time
	// Tag is the side output, and Key the JSON that a map gave it. Each is empty if there is none.
	Tag, Key string
}

// Metric is a value that a function reported in a test.
type Metric struct {
	Name  string
	Value float64
}

type fakeTimer struct {
	domain Domain
	at     int64
}

// fakeScope is one key's or partition's state and timers.
type fakeScope struct {
	entries
	timers map[fakeTimer]bool
}

func (s fakeScope) clone() fakeScope {
	timers := map[fakeTimer]bool{}
	maps.Copy(timers, s.timers)
	return fakeScope{slices.Clone(s.entries), timers}
}

// fakeHost is one event's host in a test. What the event does is kept here until it has succeeded.
type fakeHost struct {
	fakeScope
	ownKey   string
	at, mark optionalTime
	clock    int64
	version  uint32
	emitted  []Emitted
	logs     []string
	metrics  []Metric
	shared   entries
}

func (f *fakeHost) send(record []byte, at optionalTime, tag, key string) {
	f.emitted = append(f.emitted, Emitted{string(record), at.time(), tag, key})
}

func (f *fakeHost) key() []byte                            { return []byte(f.ownKey) }
func (f *fakeHost) timestamp() optionalTime                { return f.at }
func (f *fakeHost) watermark() optionalTime                { return f.mark }
func (f *fakeHost) now() int64                             { return f.clock }
func (f *fakeHost) origin() *Origin                        { return nil }
func (f *fakeHost) clear()                                 { f.entries = nil }
func (f *fakeHost) stateVersion() uint32                   { return f.version }
func (f *fakeHost) registerTimer(domain Domain, at int64)  { f.timers[fakeTimer{domain, at}] = true }
func (f *fakeHost) deleteTimer(domain Domain, at int64)    { delete(f.timers, fakeTimer{domain, at}) }
func (f *fakeHost) state() store                           { return f }
func (f *fakeHost) emit(record []byte)                     { f.send(record, f.at, "", "") }
func (f *fakeHost) emitKeyed(key string, record []byte)    { f.send(record, f.at, "", key) }
func (f *fakeHost) emitTo(tag string, record []byte)       { f.send(record, f.at, tag, "") }
func (f *fakeHost) collect(record []byte, at optionalTime) { f.send(record, at, "", "") }
func (f *fakeHost) emitWatermark(at int64)                 { f.mark = f.mark.orHigher(optionalTime{at, true}) }
func (f *fakeHost) log(message string)                     { f.logs = append(f.logs, message) }
func (f *fakeHost) broadcast() store                       { return &f.shared }

func (f *fakeHost) metric(_ byte, name string, value float64) {
	f.metrics = append(f.metrics, Metric{name, value})
}
