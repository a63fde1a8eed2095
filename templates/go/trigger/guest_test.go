package main

import (
	"slices"
	"testing"
	"time"

	"plimsoll"
)

func TestAWindowFiresWhenHotAndAtItsEnd(t *testing.T) {
	harness := plimsoll.NewHarness(plimsoll.NewTrigger(&whenHot{}))
	for celsius, action := range map[int]string{20: "continue", 45: "fire"} {
		got, err := harness.Feed(plimsoll.Input{Record: reading{celsius}, Key: "a", Start: time.Unix(0, 0), End: time.Unix(60, 0)})
		if err != nil || !slices.Equal(got, []string{action}) {
			t.Fatal(got, err)
		}
	}
	if got, err := harness.Finish(); err != nil || !slices.Equal(got, []string{"fire"}) {
		t.Fatal(got, err)
	}
}
