package plimsoll

import "math"

// wit/batch/batch.wit defines the encoding.

const (
	callExtract = iota
	callTick
	callRecord
	callTimer
	callAdd
	callGetResult
	callApply
	callEvaluate
	callPoll
)

const (
	callsObserve = 1 << iota
	callsPunctuated
	callsPeriodic
	hasHighest
	inProcessingTime
	inputEnded
	hasRecords
)

const (
	hasTimestamp = 1 << iota
	isRightSide
	goesByClock
)

type request struct {
	decodedRows
	call, options                                          int64
	rows, partition, partitions                            int
	highest                                                optionalTime
	flags, scopes, timestamps, watermarks, clocks, records column
	keys, saved, starts, ends, timings, times, stateEnds   column
	stateEntries                                           column
	// For each of the guest's sides, the fields that some row has.
	sides [2][]fieldColumn
	// Whether each of those has fields at all.
	isDecoded [2]bool
}

func (r *request) read(g *Guest, words []int64, text []byte) {
	take := func() (taken column) {
		taken.words, words = words[1:1+words[0]], words[1+words[0]:]
		if len(taken.words) != 1 {
			taken.mask = -1
		}
		return taken
	}
	header := take().words
	r.call, r.options, r.rows, r.text = header[0], header[1], int(header[2]), text
	r.highest, r.partition, r.partitions = optionalTime{header[3], r.options&hasHighest != 0}, int(header[4]), int(header[5])
	for _, each := range []*column{
		&r.flags, &r.scopes, &r.timestamps, &r.watermarks, &r.clocks, &r.records,
		&r.keys, &r.saved, &r.starts, &r.ends, &r.timings, &r.times, &r.stateEnds, &r.stateEntries,
	} {
		*each = take()
	}
	r.isDecoded = [2]bool{}
	for side := 0; side < len(g.sides) && len(words) > 0; side++ {
		r.sides[side], r.isDecoded[side] = r.sides[side][:0], len(g.sides[side]) > 0
		for i := range g.sides[side] {
			if each := (fieldColumn{&g.sides[side][i], take(), take()}); each.tags.mask != 0 || each.tags.at(0) != tagMissing {
				r.sides[side] = append(r.sides[side], each)
			}
		}
	}
	r.columns = r.sides[0]
}

// record is nil if the request lacks it.
func (r *request) record(row int) []byte {
	if r.options&hasRecords == 0 {
		return nil
	}
	return referred(r.text, r.records.at(row))
}

// decoded is nil if that side has no fields.
func (r *request) decoded(side int) *decodedRows {
	if r.isDecoded[side] {
		return &r.decodedRows
	}
	return nil
}

func (r *request) savedOf(scope int) []byte {
	if word := r.saved.at(scope); word >= 0 {
		return referred(r.text, word)
	}
	return nil
}

func (r *request) rowTimestamp() optionalTime {
	return optionalTime{r.timestamps.at(r.row), r.flags.at(r.row)&hasTimestamp != 0}
}

func unlessLowest(millis int64) optionalTime { return optionalTime{millis, millis != math.MinInt64} }
