// A Plimsoll trigger.
package main

import (
	"time"

	"plimsoll"
)

type reading struct {
	Celsius int `json:"celsius"`
}

type whenHot struct{}

func (*whenHot) OnRecord(r reading, _ time.Time, window *plimsoll.TriggerContext) (plimsoll.Action, error) {
	window.RegisterTimer(plimsoll.EventTime, window.LastInstant)
	if r.Celsius > 40 {
		return plimsoll.Fire, nil
	}
	return plimsoll.Continue, nil
}

func (*whenHot) OnTimer(timer plimsoll.Timer, window *plimsoll.TriggerContext) (plimsoll.Action, error) {
	if timer.Time.Equal(window.LastInstant) {
		return plimsoll.Fire, nil
	}
	return plimsoll.Continue, nil
}

func init() { plimsoll.Export(plimsoll.NewTrigger(&whenHot{})) }

func main() {}
