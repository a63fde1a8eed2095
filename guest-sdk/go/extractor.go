package plimsoll

import "time"

// Extractor gives records their timestamps, in a timestamps step. It may also be an [Observer],
// [Punctuated] and [Periodic].
type Extractor[R any] interface {
	// Timestamp cannot use state. Previous is the timestamp that the record came with, if any.
	Timestamp(record R, previous time.Time) (time.Time, error)
}

// Observer sees each record before the watermark functions do, to keep state for them.
type Observer[R any] interface {
	Observe(record R, timestamp time.Time, partition *Partition) error
}

// Punctuated finds watermarks in records, for watermarks = "punctuated" and "hybrid".
type Punctuated[R any] interface {
	// WatermarkAfter gives the watermark to send after this record, or the zero time.
	WatermarkAfter(record R, timestamp time.Time, partition *Partition) (time.Time, error)
}

// Periodic gives a watermark each interval, for watermarks = "periodic" and "hybrid".
type Periodic interface {
	// Watermark gives the zero time if there is none.
	Watermark(partition *Partition) (time.Time, error)
}

// extractorCalls says which of an extractor's functions to call for a record.
type extractorCalls struct {
	// Without this, Timestamp is called to find it.
	timestamp           optionalTime
	previous            optionalTime
	observe, punctuated bool
}

// NewExtractor makes a guest of an [Extractor].
func NewExtractor[R any](extractor Extractor[R]) *Guest {
	g := &Guest{author: extractor, interfaces: []string{"extractor"}}
	observer, observes := optional[Observer[R]](g, "observer")
	punctuated, punctuates := optional[Punctuated[R]](g, "punctuated")
	read, partition := newRecordReader[R](g), &Partition{}

	g.extract = func(data input, calls extractorCalls, h host) (int64, optionalTime, error) {
		record, err := read(data)
		if err != nil {
			return 0, noTime, err
		}
		at := calls.timestamp
		if !at.isSet {
			found, err := extractor.Timestamp(record, calls.previous.time())
			if err != nil {
				return 0, noTime, err
			}
			if at = optionalMillis(found); !at.isSet {
				return 0, noTime, errZeroTimestamp
			}
		}
		partition.host, partition.highest = h, noTime
		if calls.observe && observes {
			if err := observer.Observe(record, at.time(), partition); err != nil {
				return 0, noTime, err
			}
		}
		if !calls.punctuated || !punctuates {
			return at.millis, noTime, nil
		}
		watermark, err := punctuated.WatermarkAfter(record, at.time(), partition)
		return at.millis, optionalMillis(watermark), err
	}

	if periodic, ok := optional[Periodic](g, "periodic"); ok {
		g.periodic = func(highest optionalTime, h host) (optionalTime, error) {
			partition.host, partition.highest = h, highest
			watermark, err := periodic.Watermark(partition)
			return optionalMillis(watermark), err
		}
	}
	return g
}

// Partition is an extractor's view of one partition. It holds that partition's state.
type Partition struct {
	surroundings
	highest optionalTime
}

// Highest is, in [Periodic.Watermark], the highest timestamp so far. It is the zero time before the
// first record.
func (p *Partition) Highest() time.Time { return p.highest.time() }

// Origin is where the record was read, or nil. Asking makes the call several times slower.
func (p *Partition) Origin() *Origin { return p.host.origin() }

func (p *Partition) stateHost() store { return p.host.state() }
