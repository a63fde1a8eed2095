//go:build !wasm

package plimsoll

import (
	"math"
	"strings"
	"testing"
)

type ratio struct{}

func (*ratio) Evaluate(over float64, under *float64, others ...any) ([]any, error) {
	if under == nil {
		return others, nil
	}
	return []any{over / *under}, nil
}

func TestAScalarsArgumentsAndResultAreChecked(t *testing.T) {
	harness := NewHarness(NewScalar(&ratio{}))
	for want, arguments := range map[string][]any{
		`[0.5]`:                            {1, 2},
		`[9223372036854775807,"é\"",null]`: {1, nil, int64(math.MaxInt64), `é"`, nil},
		"it takes at least 2 arguments, but was given 0": {},
		"argument 1: expected float64, but found null":   {nil, 1},
		"argument 2: json: cannot unmarshal string":      {1, "2"},
		"json: unsupported value: +Inf":                  {1, 0},
	} {
		got, err := harness.Evaluate(arguments...)
		if got != want && (err == nil || !strings.HasPrefix(err.Error(), want)) {
			t.Error(want, got, err)
		}
	}
}

func TestAScalarNeedsItsMethod(t *testing.T) {
	if err := NewScalar(ratio{}).open("{}"); err == nil || !strings.Contains(err.Error(), "needs a method Evaluate") {
		t.Error(err)
	}
}
