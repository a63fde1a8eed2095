package plimsoll

import (
	"bytes"
	"unsafe"
)

// The imports of wit/guest/imports.wit, as the canonical ABI lays them out.

//go:wasmimport plimsoll:guest/event@1.0.0 key
func eventKey(answer unsafe.Pointer)

//go:wasmimport plimsoll:guest/event@1.0.0 time
func eventTime(answer unsafe.Pointer)

//go:wasmimport plimsoll:guest/event@1.0.0 watermark
func eventWatermark(answer unsafe.Pointer)

//go:wasmimport plimsoll:guest/event@1.0.0 now
func eventNow() int64

//go:wasmimport plimsoll:guest/origin@1.0.0 source
func originSource(answer unsafe.Pointer)

//go:wasmimport plimsoll:guest/origin@1.0.0 partition
func originPartition(answer unsafe.Pointer)

//go:wasmimport plimsoll:guest/origin@1.0.0 offset
func originOffset(answer unsafe.Pointer)

//go:wasmimport plimsoll:guest/origin@1.0.0 headers
func originHeaders(answer unsafe.Pointer)

//go:wasmimport plimsoll:guest/state@1.0.0 get
func stateGet(name string, answer unsafe.Pointer)

//go:wasmimport plimsoll:guest/state@1.0.0 put
func statePut(name, value string)

//go:wasmimport plimsoll:guest/state@1.0.0 delete
func stateDelete(name string)

//go:wasmimport plimsoll:guest/state@1.0.0 clear
func stateClear()

//go:wasmimport plimsoll:guest/state@1.0.0 scan
func stateScan(start string, hasEnd bool, end string, limit uint32, answer unsafe.Pointer)

//go:wasmimport plimsoll:guest/state@1.0.0 version
func stateVersion() uint32

//go:wasmimport plimsoll:guest/broadcast-state@1.0.0 get
func broadcastGet(name string, answer unsafe.Pointer)

//go:wasmimport plimsoll:guest/broadcast-state@1.0.0 put
func broadcastPut(name, value string)

//go:wasmimport plimsoll:guest/broadcast-state@1.0.0 delete
func broadcastDelete(name string)

//go:wasmimport plimsoll:guest/broadcast-state@1.0.0 scan
func broadcastScan(start string, hasEnd bool, end string, limit uint32, answer unsafe.Pointer)

//go:wasmimport plimsoll:guest/metrics@1.0.0 count
func metricsCount(name string, amount float64)

//go:wasmimport plimsoll:guest/metrics@1.0.0 set
func metricsSet(name string, value float64)

//go:wasmimport plimsoll:guest/metrics@1.0.0 observe
func metricsObserve(name string, value float64)

//go:wasmimport plimsoll:guest/timers@1.0.0 register
func timersRegister(domain uint32, at int64)

//go:wasmimport plimsoll:guest/timers@1.0.0 delete
func timersDelete(domain uint32, at int64)

//go:wasmimport plimsoll:guest/output@1.0.0 emit
func outputEmit(record string)

//go:wasmimport plimsoll:guest/output@1.0.0 emit-keyed
func outputEmitKeyed(key, record string)

//go:wasmimport plimsoll:guest/output@1.0.0 emit-to
func outputEmitTo(tag, record string)

//go:wasmimport plimsoll:guest/collector@1.0.0 collect
func collectorCollect(record string, hasTime bool, at int64)

//go:wasmimport plimsoll:guest/collector@1.0.0 emit-watermark
func collectorEmitWatermark(at int64)

//go:wasmimport plimsoll:guest/diagnostics@1.0.0 log
func diagnosticsLog(message string)

//go:wasmimport plimsoll:guest/diagnostics@1.0.0 report-panic
func diagnosticsReportPanic(message string)

const scanPage = 1024

type option[T any] struct {
	isSome bool
	value  T
}

// Where imports write. It is not on the stack, which may move while the host calls cabi_realloc.
var importAnswer [2]uint64

func ask[T any](call func(unsafe.Pointer)) T {
	call(unsafe.Pointer(&importAnswer))
	return *(*T)(unsafe.Pointer(&importAnswer))
}

func askBytes(call func(unsafe.Pointer)) ([]byte, bool) {
	if answer := ask[option[list]](call); answer.isSome {
		return itemsOf[byte](answer.value), true
	}
	return nil, false
}

func askTime(call func(unsafe.Pointer)) optionalTime {
	answer := ask[option[int64]](call)
	return optionalTime{answer.value, answer.isSome}
}

func askEntries(call func(unsafe.Pointer)) (found []entry) {
	for _, pair := range itemsOf[[2]list](ask[list](call)) {
		found = append(found, entry{string(itemsOf[byte](pair[0])), itemsOf[byte](pair[1])})
	}
	return found
}

// imports is the host itself, for one event at a time.
type imports struct{}

func (imports) key() []byte {
	key, _ := askBytes(eventKey)
	return key
}

func (imports) origin() *Origin {
	source, ok := askBytes(originSource)
	if !ok {
		return nil
	}
	partition, _ := askBytes(originPartition)
	origin := &Origin{string(source), string(partition), ask[option[uint64]](originOffset).value, nil}
	for _, header := range askEntries(originHeaders) {
		origin.Headers = append(origin.Headers, Header{header.name, bytes.Clone(header.value)})
	}
	return origin
}

func (imports) get(name string) ([]byte, bool) {
	return askBytes(func(answer unsafe.Pointer) { stateGet(name, answer) })
}

func (imports) scan(prefix string) []entry { return scanAll(prefix, stateScan) }

func scanAll(prefix string, scan func(string, bool, string, uint32, unsafe.Pointer)) (found []entry) {
	for start, end := prefix, scanEnd(prefix); ; start = found[len(found)-1].name + "\x00" {
		page := askEntries(func(answer unsafe.Pointer) { scan(start, true, end, scanPage, answer) })
		if found = append(found, page...); len(page) == 0 {
			return found
		}
	}
}

func (imports) timestamp() optionalTime               { return askTime(eventTime) }
func (imports) watermark() optionalTime               { return askTime(eventWatermark) }
func (imports) now() int64                            { return eventNow() }
func (i imports) state() store                        { return i }
func (imports) put(name string, value []byte)         { statePut(name, asString(value)) }
func (imports) delete(name string)                    { stateDelete(name) }
func (imports) clear()                                { stateClear() }
func (imports) stateVersion() uint32                  { return stateVersion() }
func (imports) registerTimer(domain Domain, at int64) { timersRegister(uint32(domain), at) }
func (imports) deleteTimer(domain Domain, at int64)   { timersDelete(uint32(domain), at) }
func (imports) emit(record []byte)                    { outputEmit(asString(record)) }
func (imports) emitKeyed(key string, record []byte)   { outputEmitKeyed(key, asString(record)) }
func (imports) emitTo(tag string, record []byte)      { outputEmitTo(tag, asString(record)) }
func (imports) emitWatermark(at int64)                { collectorEmitWatermark(at) }
func (imports) log(message string)                    { diagnosticsLog(message) }

func (imports) collect(record []byte, at optionalTime) {
	collectorCollect(asString(record), at.isSet, at.millis)
}

func (imports) metric(kind byte, name string, value float64) {
	[]func(string, float64){metricsCount, metricsSet, metricsObserve}[kind](name, value)
}

func (imports) broadcast() store { return broadcastImports{} }

type broadcastImports struct{}

func (broadcastImports) get(name string) ([]byte, bool) {
	return askBytes(func(answer unsafe.Pointer) { broadcastGet(name, answer) })
}

func (broadcastImports) put(name string, value []byte) { broadcastPut(name, asString(value)) }
func (broadcastImports) delete(name string)            { broadcastDelete(name) }
func (broadcastImports) scan(prefix string) []entry    { return scanAll(prefix, broadcastScan) }
