package plimsoll

import (
	"encoding/binary"
	"math"
)

const (
	logDone = iota
	logOpen
	logEmit
	logEmitKeyed
	logEmitTo
	logPut
	logDelete
	logClear
	logRegisterTimer
	logDeleteTimer
	logMessage
	logNumber
	logWatermark
	logReadClock
	logMetric
	logCollect
	logResult
)

// The rest of a batch is left to the host once the log is this long. One event that takes it far
// beyond is given up, so that the host's own limits judge it.
const fullLogBytes, maxLogBytes = 2 << 20, 8 << 20

// batch stands in for the host: it answers from the request, and writes effects to the log.
type batch struct {
	// Broadcast state does not change within a batch.
	imports
	request
	numbers []int64
	entries []byte
	// How much of the log is of events that have ended.
	finished int
	// Each scope's state, and the memory that holds the entries and the new values.
	states []entries
	stored entries
	values []byte
	// The current event's scope and timestamp.
	scope     int
	at        optionalTime
	version   uint32
	needsHost bool
}

// enter begins the current row's event. Scopes come first in their order.
func (b *batch) enter() {
	b.scope, b.at = int(b.scopes.at(b.row)), b.rowTimestamp()
	if b.scope < len(b.states) {
		return
	}
	first, words := len(b.stored), b.stateEntries.words
	for i := first; i < int(b.stateEnds.at(b.scope)); i++ {
		b.stored = append(b.stored, entry{asString(referred(b.text, words[2*i])), referred(b.text, words[2*i+1])})
	}
	b.states = append(b.states, b.stored[first:len(b.stored):len(b.stored)])
}

// keep gives a copy that lasts until the batch ends, and is never nil.
func (b *batch) keep(value []byte) []byte {
	if len(value) >= cap(b.values)-len(b.values) {
		b.values = make([]byte, 0, max(len(value), 16<<10))
	}
	start := len(b.values)
	b.values = append(b.values, value...)
	return b.values[start:len(b.values):len(b.values)]
}

func (b *batch) write(code byte) {
	if len(b.entries) > maxLogBytes {
		panic("too much for a batch")
	}
	b.entries = append(b.entries, code)
}

func (b *batch) writeText(text string) {
	b.entries = append(binary.LittleEndian.AppendUint32(b.entries, uint32(len(text))), text...)
}

func (b *batch) writeNumber(before byte, number int64) {
	b.entries = binary.LittleEndian.AppendUint64(append(b.entries, before), uint64(number))
}

func (b *batch) result(result []byte, err error) error {
	b.write(logResult)
	b.writeText(asString(result))
	return err
}

func (b *batch) key() []byte { return referred(b.text, b.keys.at(b.scope)) }

func (b *batch) timestamp() optionalTime { return b.at }

func (b *batch) watermark() optionalTime { return unlessLowest(b.watermarks.at(b.row)) }

func (b *batch) now() int64 {
	b.write(logReadClock)
	return b.clocks.at(b.row)
}

// origin lets the function run on with a stand-in. What it does is then ignored.
func (b *batch) origin() *Origin {
	b.needsHost = true
	return &Origin{}
}

func (b *batch) state() store { return b }

func (b *batch) get(name string) ([]byte, bool) { return b.states[b.scope].get(name) }

func (b *batch) put(name string, value []byte) {
	b.states[b.scope].put(name, b.keep(value))
	b.write(logPut)
	b.writeText(name)
	b.writeText(asString(value))
}

func (b *batch) delete(name string) {
	b.states[b.scope].delete(name)
	b.write(logDelete)
	b.writeText(name)
}

func (b *batch) clear() {
	b.states[b.scope] = nil
	b.write(logClear)
}

func (b *batch) scan(prefix string) []entry { return b.states[b.scope].scan(prefix) }

func (b *batch) stateVersion() uint32 { return b.version }

func (b *batch) registerTimer(domain Domain, at int64) {
	b.write(logRegisterTimer)
	b.writeNumber(byte(domain), at)
}

func (b *batch) deleteTimer(domain Domain, at int64) {
	b.write(logDeleteTimer)
	b.writeNumber(byte(domain), at)
}

func (b *batch) emit(record []byte) {
	b.write(logEmit)
	b.writeText(asString(record))
}

func (b *batch) emitKeyed(key string, record []byte) {
	b.write(logEmitKeyed)
	b.writeText(key)
	b.writeText(asString(record))
}

func (b *batch) emitTo(tag string, record []byte) {
	b.write(logEmitTo)
	b.writeText(tag)
	b.writeText(asString(record))
}

func (b *batch) collect(record []byte, at optionalTime) {
	isSet := byte(0)
	if at.isSet {
		isSet = 1
	}
	b.write(logCollect)
	b.writeNumber(isSet, at.millis)
	b.writeText(asString(record))
}

func (b *batch) emitWatermark(at int64) { b.writeNumber(logWatermark, at) }

func (b *batch) log(message string) {
	b.write(logMessage)
	b.writeText(message)
}

func (b *batch) metric(kind byte, name string, value float64) {
	b.write(logMetric)
	b.write(kind)
	b.writeText(name)
	b.entries = binary.LittleEndian.AppendUint64(b.entries, math.Float64bits(value))
}
