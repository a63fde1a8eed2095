package main

import (
	"testing"

	"plimsoll"
)

func TestAReadingIsHotMildOrNotKnown(t *testing.T) {
	harness := plimsoll.NewHarness(plimsoll.NewScalar(&feel{HotAbove: 25}))
	for celsius, want := range map[any]string{25.5: `"hot"`, 25: `"mild"`, nil: "null"} {
		if got, err := harness.Evaluate(celsius); err != nil || got != want {
			t.Fatal(got, err)
		}
	}
}
