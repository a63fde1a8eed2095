//go:build !wasm

package plimsoll

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
)

var notes = NewListState[string]("notes")

type reminder struct {
	Note   string
	At     int64
	Domain Domain
}

type reminders struct{}

func (*reminders) OnRecord(r reminder, context *Context) error {
	notes.Append(context, r.Note)
	context.RegisterTimer(r.Domain, time.UnixMilli(r.At))
	context.EmitTo("seen", context.Raw())
	if r.Note == "bad" {
		return errors.New("bad")
	}
	return nil
}

func (*reminders) OnTimer(timer Timer, context *Context) error {
	context.Emit(fmt.Appendln(nil, KeyOf[string](context), timer.Time.UnixMilli(), notes.Values(context), timer.InputEnded))
	return nil
}

func TestTimersFireByTimeAndKeyAndAFailureHasNoEffects(t *testing.T) {
	harness := NewHarness(NewProcess(&reminders{}))
	for _, input := range []Input{
		{Key: "b", Record: reminder{"x", 5, EventTime}},
		{Key: "a", Record: reminder{"y", 5, EventTime}},
		{Key: "a", Record: reminder{"z", 9, EventTime}},
		{Key: "c", Record: reminder{"p", 7, ProcessingTime}},
		{Key: "a", Record: reminder{"bad", 1, EventTime}},
	} {
		if main, err := harness.Feed(input); len(main) > 0 || (err != nil) != (input.Record.(reminder).Note == "bad") {
			t.Fatal(main, err)
		}
	}
	if len(harness.Emitted) != 4 {
		t.Fatal(harness.Emitted)
	}
	gives := func(want string) func([]string, error) {
		return func(got []string, err error) {
			if err != nil || strings.Join(got, "") != want {
				t.Fatal(got, err)
			}
		}
	}
	gives("a 5 [y z] false\nb 5 [x] false\n")(harness.AdvanceWatermark(time.UnixMilli(8)))
	gives("c 7 [p] false\n")(harness.AdvanceClock(time.UnixMilli(7)))
	gives("a 9 [y z] true\n")(harness.Finish())
}

type careless struct{}

func (*careless) OnRecord(_ any, context *Context) error {
	NewValueState[[]struct{ hidden int }]("hidden").Get(context)
	return nil
}

type wrongTimer struct{ careless }

func (*wrongTimer) OnTimer(Timer, *Context) {}

func TestMistakesAreNamed(t *testing.T) {
	for want, run := range map[string]func(){
		"has no exported field":                               func() { _, _ = NewHarness(NewProcess(&careless{})).Feed(Input{}) },
		"the method of plimsoll.TimerHandler, but as a func(": func() { NewHarness(NewProcess(&wrongTimer{})) },
	} {
		t.Run(want, func(t *testing.T) {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Error(got)
				}
			}()
			run()
		})
	}
}

var (
	prices = NewBroadcastState[string, int64]("prices")
	total  = NewValueState[int64]("total")
)

type priced struct{}

func (*priced) OnRecord(item reminder, context *Context) error {
	before, _ := total.Get(context)
	price, _ := prices.Get(context, item.Note)
	total.Set(context, before+price)
	context.RegisterTimer(EventTime, time.UnixMilli(before+price))
	context.Count("items", 1)
	return nil
}

func (*priced) OnTimer(Timer, *Context) error { return nil }

func (*priced) OnBroadcast(rule reminder, context *BroadcastContext) error {
	if prices.Set(context, rule.Note, rule.At); rule.At < 0 {
		return errors.New("negative")
	}
	return nil
}

func TestStateTimersAndMetricsCanBeReadAndAllKeysSeeABroadcast(t *testing.T) {
	harness := NewHarness(NewBroadcastProcess(&priced{}))
	for _, price := range []int64{3, -1} {
		if _, err := harness.Broadcast(Input{Record: reminder{Note: "tea", At: price}}); (err != nil) != (price < 0) {
			t.Fatal(price, err)
		}
	}
	for _, key := range []string{"a", "a", "b"} {
		if _, err := harness.Feed(Input{Key: key, Record: reminder{Note: "tea"}}); err != nil {
			t.Fatal(err)
		}
	}
	a, _ := total.Get(harness.Inspect("a"))
	b, _ := total.Get(harness.Inspect("b"))
	timers := harness.Timers("a", EventTime)
	got := fmt.Sprint(a, b, len(timers), timers[1].UnixMilli(), harness.Metrics)
	if got != "6 3 2 6 [{items 1} {items 1} {items 1}]" {
		t.Error(got)
	}
}
