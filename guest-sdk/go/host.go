package plimsoll

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

// store is one ordered map.
type store interface {
	get(name string) ([]byte, bool)
	put(name string, value []byte)
	delete(name string)
	// scan gives every entry whose name starts with prefix, which ends in a zero byte.
	scan(prefix string) []entry
}

// The kinds of metric, in the order that a batch's log numbers them.
const (
	counter = iota
	gauge
	histogram
)

// host is what a function can ask of its surroundings: the imports, a batch or a test. Bytes that it
// returns last only until the event ends, and in a component it copies those that it is given.
type host interface {
	// key is empty if there is none.
	key() []byte
	timestamp() optionalTime
	watermark() optionalTime
	now() int64
	origin() *Origin
	state() store
	broadcast() store
	clear()
	stateVersion() uint32
	registerTimer(domain Domain, at int64)
	deleteTimer(domain Domain, at int64)
	emit(record []byte)
	emitKeyed(key string, record []byte)
	emitTo(tag string, record []byte)
	collect(record []byte, at optionalTime)
	emitWatermark(at int64)
	log(message string)
	metric(kind byte, name string, value float64)
}

// Origin is where a record, or the record that caused it, was read.
type Origin struct {
	Source string
	// Partition is a file's path, or Kafka's TOPIC/NUMBER.
	Partition string
	// Offset is a file's line, counted from 1, or Kafka's offset.
	Offset  uint64
	Headers []Header
}

// Header is one of a message's headers.
type Header struct {
	Name  string
	Value []byte
}

type surroundings struct{ host host }

// Now is the job's clock: the wall clock, or the arrival time in a replay.
func (s *surroundings) Now() time.Time { return fromMillis(s.host.now()) }

// Logf writes a line to the job's log. Unlike fmt.Printf, it is written once for each event.
func (s *surroundings) Logf(format string, values ...any) {
	s.host.log(validText(fmt.Sprintf(format, values...)))
}

// Count adds to a counter. A step has at most 100 metrics, so do not make their names from data.
func (s *surroundings) Count(name string, amount float64) {
	s.host.metric(counter, validText(name), amount)
}

// Gauge sets a gauge.
func (s *surroundings) Gauge(name string, value float64) {
	s.host.metric(gauge, validText(name), value)
}

// Histogram adds a value to a histogram.
func (s *surroundings) Histogram(name string, value float64) {
	s.host.metric(histogram, validText(name), value)
}

// validText mends what the host would trap on.
func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

type keyed struct{ surroundings }

// Key is the key as JSON, which can be emitted as it is. [KeyOf] reads it.
func (k *keyed) Key() json.RawMessage {
	if key := k.host.key(); len(key) > 0 {
		return bytes.Clone(key)
	}
	return json.RawMessage("null")
}

// KeyOf reads the key of a context or a window. A key of several fields is an array.
func KeyOf[K any](context interface{ Key() json.RawMessage }) (key K) {
	if err := json.Unmarshal(context.Key(), &key); err != nil {
		panic(fmt.Errorf("key %s: %w", context.Key(), err))
	}
	return key
}
