package plimsoll

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"
	"unsafe"
)

type sample struct {
	Time   int64     `json:"ts"`
	Mark   *int64    `json:"wm,omitempty"`
	Name   string    `json:"k"`
	Ratio  float64   `json:"ratio"`
	Times  []int     `json:"set"`
	At     time.Time `json:"at"`
	Hidden string    `json:"-"`
	Done   bool
	Inner  struct{ Tags []string }
	Any    any
}

const sampleText = `{"id":123456789,"site":"plant-12345","ts":-1234567891234,"wm": 0, "k":"a\"é","ratio":1.5e-3,"set":[1,22],"x":[{"y":null},"\n"],` +
	`"at":"2025-01-01T00:00:00Z","Hidden":"h","done":true,"Inner":{"tags":["abcdefghij"]},"Any":[false]}`

func TestTheShortcutTakesPlainRecords(t *testing.T) {
	var value sample
	end := shortcutFor(reflect.TypeFor[sample]())([]byte(sampleText), 0, unsafe.Pointer(&value))
	if end != len(sampleText) || value.Time != -1234567891234 || value.Name != `a"é` || !value.Done {
		t.Fatalf("stopped at %d with %+v", end, value)
	}
}

func TestDamagedRecordsAreReadAsTheLibraryReadsThem(t *testing.T) {
	const alphabet = "\"\\{}[],:-+.eE019 \tnulK\x00\x7f\xa2\xff"
	random, read := rand.New(rand.NewPCG(1, 2)), withShortcut[sample](shortcutFor(reflect.TypeFor[sample]()))
	for range 100_000 {
		text := []byte(sampleText)
		for range 1 + random.IntN(2) {
			at, letter := random.IntN(len(text)), alphabet[random.IntN(len(alphabet))]
			switch random.IntN(4) {
			case 0:
				text[at] = letter
			case 1:
				text = append(text[:at:at], append([]byte{letter}, text[at:]...)...)
			case 2:
				text = append(text[:at], text[at+1:]...)
			default:
				text = text[:max(at, len(text)-random.IntN(30), 2)]
			}
		}
		var want sample
		wantErr := json.Unmarshal(text, &want)
		if got, err := read(text); (err == nil) != (wantErr == nil) || !reflect.DeepEqual(got, want) {
			t.Fatalf("%q gave %+v and %v, not %+v and %v", text, got, err, want, wantErr)
		}
	}
}

func TestValuesAreWrittenAsTheLibraryWritesThem(t *testing.T) {
	type inner struct{ Tags []string }
	type result struct {
		Count   int64 `json:"n"`
		Ratio   *float64
		Name    string
		Key     json.RawMessage
		At      time.Time
		Inner   []inner
		Done    bool
		Skipped int `json:"-"`
	}
	random, write, shortcuts := rand.New(rand.NewPCG(3, 4)), writerFor(reflect.TypeFor[result](), 0), 0
	texts := []string{"", "plain text", "<é>", "a\"b\n", "\u2028", "\xff", "\x7f"}
	keys := []json.RawMessage{nil, []byte(`"a"`), []byte(`-1.5`), []byte(`[1, "b"]`), []byte(`{`), {}}
	for range 20_000 {
		ratio, name := math.Float64frombits(random.Uint64()>>12|uint64(980+random.IntN(130))<<52), texts[random.IntN(len(texts))]
		value := result{Count: int64(random.Uint64()) >> random.IntN(64), Name: name, Key: keys[random.IntN(len(keys))], Done: ratio > 1}
		if value.At = time.UnixMilli(value.Count >> 10).UTC(); random.IntN(2) == 0 {
			value.Ratio, value.Inner = &ratio, []inner{{}, {[]string{name, name}}, {[]string{}}}
		}
		if got := write([]byte("kept"), unsafe.Pointer(&value)); got != nil {
			if want, err := marshal(value); err != nil || string(got) != "kept"+string(want) {
				t.Fatalf("%+v gave %s, not %s and %v", value, got, want, err)
			}
			shortcuts++
		}
	}
	if shortcuts < 5000 {
		t.Fatalf("only %d took the shortcut", shortcuts)
	}
}
