// A Plimsoll scalar function.
package main

import "plimsoll"

type feel struct {
	HotAbove float64 `json:"hot_above"`
}

func (f *feel) Evaluate(celsius *float64) (*string, error) {
	if celsius == nil {
		return nil, nil
	}
	level := "mild"
	if *celsius > f.HotAbove {
		level = "hot"
	}
	return &level, nil
}

func init() { plimsoll.Export(plimsoll.NewScalar(&feel{})) }

func main() {}
