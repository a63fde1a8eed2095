package plimsoll

import (
	"math"
	"time"
)

// Source makes records. The host keeps each partition's position as JSON.
type Source[P any] interface {
	// Poll collects some records, and returns the next position. The first is the zero value.
	Poll(position P, context *SourceContext) (P, error)
}

// NewSource makes a guest of a [Source].
func NewSource[P any](source Source[P]) *Guest {
	load := newLoader[P]("the position")
	poll := func(saved []byte, context *SourceContext) ([]byte, error) {
		return written(source.Poll(load(saved), context))
	}
	return &Guest{author: source, interfaces: []string{"source"}, poll: poll}
}

// SourceContext is a source's view of one poll. Unless told otherwise, the host polls again at once.
type SourceContext struct {
	surroundings
	// Partition is counted from 0.
	Partition, Partitions int

	waitMillis uint32
	hasEnded   bool
}

// Collect sends a []byte as it is, and anything else as JSON. With the zero time, the record has no
// timestamp.
func (c *SourceContext) Collect(record any, timestamp time.Time) {
	c.host.collect(briefly(record), optionalMillis(timestamp))
}

// EmitWatermark is ignored unless the watermark is higher than the partition's last.
func (c *SourceContext) EmitWatermark(watermark time.Time) { c.host.emitWatermark(toMillis(watermark)) }

// PollAfter asks for the next poll to come no sooner than this.
func (c *SourceContext) PollAfter(wait time.Duration) {
	millis := math.Ceil(float64(wait) / float64(time.Millisecond))
	c.waitMillis = uint32(min(max(millis, 0), math.MaxUint32))
}

// End makes this the partition's last poll.
func (c *SourceContext) End() { c.hasEnded = true }
