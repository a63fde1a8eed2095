// tests/languages/batches.rs says what these functions do.
package main

import (
	"time"

	"plimsoll"
)

type record struct {
	Whole  *int64
	Part   float64
	Word   string
	Flag   bool
	Items  []int64
	Single float32
}

type typed struct{}

func (*typed) Map(r record, context *plimsoll.MapContext) error {
	if r.Word == "raw" {
		context.Emit(context.Raw())
		return nil
	}
	var total int64
	for _, item := range r.Items {
		total += item
	}
	context.Emit([]any{r.Whole, int64((r.Part + float64(r.Single)) * 1000), r.Word, r.Flag, total})
	return nil
}

func (*typed) Poll(polls int64, context *plimsoll.SourceContext) (int64, error) {
	for number := polls * 10; number < (polls+1)*10; number += 2 {
		context.Collect(number, time.UnixMilli(number))
		context.Collect(number+1, time.Time{})
	}
	context.EmitWatermark(time.UnixMilli(polls))
	if polls == 99 {
		context.End()
	}
	return polls + 1, nil
}

func init() { plimsoll.Export(plimsoll.NewMap(&typed{}), plimsoll.NewSource(&typed{})) }

func main() {}
