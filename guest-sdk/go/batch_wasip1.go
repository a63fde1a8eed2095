package plimsoll

// run leaves its answer in numbers and entries.
func (b *batch) run(g *Guest, words []int64, text []byte) {
	b.read(g, words, text)
	b.numbers, b.entries = append(b.numbers[:0], 0), b.entries[:0]
	b.states, b.stored, b.values = b.states[:0], b.stored[:0], b.values[:0]
	b.needsHost, b.wantsBytes, b.finished = false, false, 0
	b.version, _ = g.stateVersion()
	defer func() {
		// The host calls again for that event alone, and then hears of the panic.
		_ = recover()
		b.hasMissedRecord()
		b.entries = b.entries[:b.finished]
	}()
	if b.call == callExtract {
		b.extract(g)
		return
	}
	added := map[int][]byte{}
	for b.row = 0; b.row < b.rows && len(b.entries) < fullLogBytes; b.row++ {
		b.enter()
		var err error
		switch b.call {
		case callRecord:
			isRight, side := b.flags.at(b.row)&isRightSide != 0, 0
			if len(g.sides) > 1 {
				if isRight {
					side = 1
				}
				b.columns = b.sides[side]
			}
			err = g.onRecord(input{b.record(b.row), b.decoded(side)}, isRight, b)
		case callTick:
			err = b.askPeriodic(g)
		case callTimer:
			err = b.fire(g)
		case callAdd:
			err = b.add(g, added)
		case callGetResult, callApply:
			err = b.window(g)
		case callEvaluate:
			err = b.result(g.evaluate(b.record(b.row)))
		case callPoll:
			err = b.poll(g)
		}
		code := byte(logDone)
		if b.hasMissedRecord() || b.needsHost || err != nil {
			code, b.needsHost = logOpen, false
		}
		b.entries = append(b.entries, code)
		b.finished = len(b.entries)
	}
}

// hasMissedRecord says whether the event has asked for bytes that the request lacks.
func (b *batch) hasMissedRecord() bool {
	if !b.wantsBytes {
		return false
	}
	b.numbers[0], b.wantsBytes = 1, false
	return b.options&hasRecords == 0
}

// An extractor's records share one scope, so nothing after an open one would be used.
func (b *batch) extract(g *Guest) {
	b.row = 0
	b.enter()
	calls := extractorCalls{observe: b.options&callsObserve != 0, punctuated: b.options&callsPunctuated != 0}
	for decoded := b.decoded(0); b.row < b.rows && len(b.entries) < fullLogBytes; b.row++ {
		calls.previous = b.rowTimestamp()
		at, watermark, err := g.extract(input{b.record(b.row), decoded}, calls, b)
		if watermark.isSet {
			b.emitWatermark(watermark.millis)
		}
		if err == nil && b.options&callsPeriodic != 0 {
			b.highest = b.highest.orHigher(optionalTime{at, true})
			err = b.askPeriodic(g)
		}
		if b.hasMissedRecord() || b.needsHost || err != nil {
			return
		}
		if len(b.entries) > b.finished {
			b.writeNumber(logNumber, int64(b.row))
			b.entries = append(b.entries, logDone)
			b.finished = len(b.entries)
		}
		b.numbers = append(b.numbers, at)
	}
}

func (b *batch) askPeriodic(g *Guest) error {
	watermark, err := g.periodic(b.highest, b)
	if watermark.isSet {
		b.emitWatermark(watermark.millis)
	}
	return err
}

func (b *batch) fire(g *Guest) error {
	timer := Timer{fromMillis(b.at.millis), EventTime, b.options&inputEnded != 0}
	if b.options&inProcessingTime != 0 {
		timer.Domain, b.at = ProcessingTime, noTime
	}
	return g.onTimer(timer, b)
}

// added has the accumulators that earlier rows have changed, by scope.
func (b *batch) add(g *Guest, added map[int][]byte) error {
	before, isChanged := added[b.scope]
	if !isChanged {
		before = b.savedOf(b.scope)
	}
	at := b.at.millis
	if b.flags.at(b.row)&goesByClock != 0 {
		at = b.clocks.at(b.row)
	}
	after, err := g.add(before, input{b.record(b.row), b.decoded(0)}, at)
	if err == nil {
		added[b.scope] = b.keep(after)
	}
	return b.result(after, err)
}

// window handles all the rows of the scope, and stops at the last.
func (b *batch) window(g *Guest) (err error) {
	var records []timedRecord
	for row := b.row; row < b.rows && int(b.scopes.at(row)) == b.scope; row++ {
		records = append(records, timedRecord{b.timestamps.at(row), b.record(row)})
	}
	defer func(last int) { b.row = last }(b.row + len(records) - 1)
	window := newWindow(b.starts.at(b.scope), b.ends.at(b.scope), timings[b.timings.at(b.scope)], b)
	if b.at = unlessLowest(b.times.at(b.scope)); b.call == callApply {
		return g.apply(records, b.decoded(0), window)
	}
	total := records[0].data
	for _, later := range records[1:] {
		if total, err = g.merge(total, later.data); err != nil {
			return err
		}
	}
	return b.result(g.result(total, window))
}

func (b *batch) poll(g *Guest) error {
	context := &SourceContext{Partition: b.partition, Partitions: b.partitions}
	context.host = b
	err := b.result(g.poll(b.savedOf(0), context))
	if !context.hasEnded {
		b.writeNumber(logNumber, int64(context.waitMillis))
	}
	return err
}
