package plimsoll

import (
	"encoding/binary"
	"math"
)

// wit/batch/batch.wit defines the encoding.

const (
	callObserve = 1 << iota
	callPunctuated
	callPeriodic
	eventsAreTicks
	hasHighest
)

const (
	hasTimestamp = 1 << iota
	isRightSide
	hasScope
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
	logTimestamp
	logWatermark
	logReadClock
	logMetric
)

// Where each field of an event is.
const (
	scopeAt, timestampAt, watermarkAt, clockAt, recordAt = 1, 5, 13, 21, 29
)

// The rest of a batch is left to the host once the log is this long. One event that takes it far
// beyond is given up, so that the host's own limits judge it.
const fullLogBytes, maxLogBytes = 2 << 20, 8 << 20

type scope struct {
	key   []byte
	state entries
}

// batch stands in for the host: it answers from the request, and writes effects to the log.
type batch struct {
	// No source gets a batch, and broadcast state does not change within one.
	imports
	request, entries []byte
	event            *[recordAt]byte
	scopes           []scope
	scope            *scope
	version          uint32
	needsHost        bool
}

func (b *batch) forecast(g *Guest, request []byte) (log []byte) {
	calls := request[0]
	highest := optionalTime{int64(binary.LittleEndian.Uint64(request[1:])), calls&hasHighest != 0}
	b.request, b.entries, b.scopes = request[9:], b.entries[:0], b.scopes[:0]
	b.version, _ = g.stateVersion()
	defer func() {
		// The host calls again for that record alone, and then hears of the panic.
		_ = recover()
		log = b.entries
	}()
	for len(b.request) > 0 && len(b.entries) < fullLogBytes {
		b.event, b.request = (*[recordAt]byte)(b.request), b.request[recordAt:]
		record := b.takeBytes()
		if b.event[0]&hasScope != 0 {
			b.takeScope()
		}
		b.scope, b.needsHost = &b.scopes[binary.LittleEndian.Uint32(b.event[scopeAt:])], false
		var err error
		if g.extract != nil {
			highest, err = b.extract(g, calls, highest, record)
		} else {
			err = g.onRecord(record, b.event[0]&isRightSide != 0, b)
		}
		if err == nil && !b.needsHost {
			b.entries = append(b.entries, logDone)
		} else if b.entries = append(b.entries, logOpen); g.extract != nil {
			// An extractor's records share one scope, so nothing after this would be used.
			break
		}
	}
	return b.entries
}

// extract returns the new highest timestamp.
func (b *batch) extract(g *Guest, calls byte, highest optionalTime, record []byte) (optionalTime, error) {
	if calls&eventsAreTicks == 0 {
		wanted := extractorCalls{noTime, b.timestamp(), calls&callObserve != 0, calls&callPunctuated != 0}
		at, watermark, err := g.extract(record, wanted, b)
		if err != nil {
			return highest, err
		}
		highest = highest.orHigher(optionalTime{at, true})
		b.writeTime(logTimestamp, at)
		if watermark.isSet {
			b.writeTime(logWatermark, watermark.millis)
		}
	}
	if calls&callPeriodic == 0 {
		return highest, nil
	}
	watermark, err := g.periodic(highest, b)
	if watermark.isSet {
		b.writeTime(logWatermark, watermark.millis)
	}
	return highest, err
}

func (b *batch) takeNumber() (number uint32) {
	number, b.request = binary.LittleEndian.Uint32(b.request), b.request[4:]
	return number
}

func (b *batch) takeBytes() (bytes []byte) {
	length := b.takeNumber()
	bytes, b.request = b.request[:length:length], b.request[length:]
	return bytes
}

func (b *batch) takeScope() {
	key := b.takeBytes()
	state := make(entries, b.takeNumber())
	for i := range state {
		state[i] = entry{asString(b.takeBytes()), b.takeBytes()}
	}
	b.scopes = append(b.scopes, scope{key, state})
}

func (b *batch) write(code byte, parts ...string) {
	if len(b.entries) > maxLogBytes {
		panic("too much for a batch")
	}
	b.entries = append(b.entries, code)
	for _, part := range parts {
		b.entries = append(binary.LittleEndian.AppendUint32(b.entries, uint32(len(part))), part...)
	}
}

func (b *batch) writeTime(before byte, at int64) {
	b.entries = binary.LittleEndian.AppendUint64(append(b.entries, before), uint64(at))
}

func (b *batch) timeAt(place int) int64 { return int64(binary.LittleEndian.Uint64(b.event[place:])) }

func (b *batch) key() []byte { return b.scope.key }

func (b *batch) timestamp() optionalTime {
	return optionalTime{b.timeAt(timestampAt), b.event[0]&hasTimestamp != 0}
}

func (b *batch) watermark() optionalTime {
	return optionalTime{b.timeAt(watermarkAt), b.timeAt(watermarkAt) != math.MinInt64}
}

func (b *batch) now() int64 {
	b.write(logReadClock)
	return b.timeAt(clockAt)
}

// origin lets the function run on with a stand-in. What it does is then ignored.
func (b *batch) origin() *Origin {
	b.needsHost = true
	return &Origin{}
}

func (b *batch) get(name string) ([]byte, bool) { return b.scope.state.get(name) }

func (b *batch) put(name string, value []byte) {
	b.scope.state.put(name, value)
	b.write(logPut, name, asString(value))
}

func (b *batch) delete(name string) {
	b.scope.state.delete(name)
	b.write(logDelete, name)
}

func (b *batch) clear() {
	b.scope.state = nil
	b.write(logClear)
}

func (b *batch) scan(prefix string) []entry { return b.scope.state.scan(prefix) }

func (b *batch) stateVersion() uint32 { return b.version }

func (b *batch) registerTimer(domain Domain, at int64) {
	b.write(logRegisterTimer)
	b.writeTime(byte(domain), at)
}

func (b *batch) deleteTimer(domain Domain, at int64) {
	b.write(logDeleteTimer)
	b.writeTime(byte(domain), at)
}

func (b *batch) emit(record []byte) { b.write(logEmit, asString(record)) }

func (b *batch) emitKeyed(key string, record []byte) { b.write(logEmitKeyed, key, asString(record)) }

func (b *batch) emitTo(tag string, record []byte) { b.write(logEmitTo, tag, asString(record)) }

func (b *batch) log(message string) { b.write(logMessage, message) }

func (b *batch) metric(kind byte, name string, value float64) {
	b.write(logMetric)
	b.write(kind, name)
	b.entries = binary.LittleEndian.AppendUint64(b.entries, math.Float64bits(value))
}
