package plimsoll

import (
	"encoding"
	"encoding/binary"
	"encoding/json"
	"math"
	"math/bits"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"time"
	"unsafe"
)

// A writer is a shortcut for writing. It appends what encoding/json would, or gives nil.
type writer func(out []byte, value unsafe.Pointer) []byte

// Types that hold themselves are left to the library.
const deepestWritten = 8

var basicWriters = map[reflect.Type]writer{
	reflect.TypeFor[bool]():            func(out []byte, at unsafe.Pointer) []byte { return strconv.AppendBool(out, *(*bool)(at)) },
	reflect.TypeFor[int]():             func(out []byte, at unsafe.Pointer) []byte { return writeInteger(out, int64(*(*int)(at))) },
	reflect.TypeFor[int64]():           func(out []byte, at unsafe.Pointer) []byte { return writeInteger(out, *(*int64)(at)) },
	reflect.TypeFor[float64]():         writeFloat,
	reflect.TypeFor[string]():          writeString,
	reflect.TypeFor[time.Time]():       writeTime,
	reflect.TypeFor[json.RawMessage](): writeRaw,
}

// writerFor gives nil for a type that has none.
func writerFor(t reflect.Type, depth int) writer {
	if write := basicWriters[t]; write != nil || depth > deepestWritten {
		return write
	}
	pointer := reflect.PointerTo(t)
	if pointer.Implements(reflect.TypeFor[json.Marshaler]()) || pointer.Implements(reflect.TypeFor[encoding.TextMarshaler]()) {
		return nil
	}
	switch t.Kind() {
	case reflect.Struct:
		return structWriter(t, depth)
	case reflect.Pointer, reflect.Slice:
		write, size := writerFor(t.Elem(), depth+1), t.Elem().Size()
		if write == nil {
			return nil
		}
		if t.Kind() == reflect.Slice {
			return func(out []byte, at unsafe.Pointer) []byte { return writeItems(out, *(*[]struct{})(at), size, write) }
		}
		return func(out []byte, at unsafe.Pointer) []byte {
			if at = *(*unsafe.Pointer)(at); at == nil {
				return append(out, "null"...)
			}
			return write(out, at)
		}
	}
	return nil
}

func writeItems(out []byte, items []struct{}, size uintptr, write writer) []byte {
	if items == nil {
		return append(out, "null"...)
	}
	out = append(out, '[')
	for i := 0; i < len(items) && out != nil; i++ {
		if i > 0 {
			out = append(out, ',')
		}
		out = write(out, unsafe.Add(unsafe.Pointer(unsafe.SliceData(items)), uintptr(i)*size))
	}
	if out == nil {
		return nil
	}
	return append(out, ']')
}

func structWriter(t reflect.Type, depth int) writer {
	type member struct {
		leadIn string
		offset uintptr
		write  writer
	}
	var members []member
	var names []string
	for i := range t.NumField() {
		each := t.Field(i)
		name, options, isSkipped := jsonTag(each)
		if isSkipped {
			continue
		}
		write, before := writerFor(each.Type, depth+1), ","
		if write == nil || each.Anonymous || options != "" || !isPlainName(name) || slices.Contains(names, name) {
			return nil
		}
		if members == nil {
			before = "{"
		}
		members, names = append(members, member{before + `"` + name + `":`, each.Offset, write}), append(names, name)
	}
	if members == nil {
		return nil
	}
	return func(out []byte, at unsafe.Pointer) []byte {
		for i := range members {
			each := &members[i]
			if out = each.write(append(out, each.leadIn...), unsafe.Add(at, each.offset)); out == nil {
				return nil
			}
		}
		return append(out, '}')
	}
}

// writeInteger makes eight digits at a time, with none of strconv's calls.
func writeInteger(out []byte, number int64) []byte {
	const base, zeros = 100_000_000, '0' * eachByte
	if number < 0 || number >= base*base {
		return strconv.AppendInt(out, number, 10)
	}
	first, end := uint64(number), len(out)
	if number >= base {
		first /= base
	}
	digits := eightDigits(first)
	skipped := min(bits.TrailingZeros64(digits)/8, 7)
	out = binary.LittleEndian.AppendUint64(out, (digits|zeros)>>(8*skipped))[:end+8-skipped]
	if number >= base {
		out = binary.LittleEndian.AppendUint64(out, eightDigits(uint64(number)%base)|zeros)
	}
	return out
}

// eightDigits has the first digit of a number below 10^8 in its lowest byte.
func eightDigits(number uint64) uint64 {
	quads := number/10_000 | number%10_000<<32
	highPairs := quads * 10_486 >> 20 & 0x0000007f0000007f
	pairs := highPairs | (quads-highPairs*100)<<16
	tens := pairs * 103 >> 10 & 0x000f000f000f000f
	return tens | (pairs-tens*10)<<8
}

func writeFloat(out []byte, at unsafe.Pointer) []byte {
	// Beyond these the library writes an exponent, in its own way.
	if number := *(*float64)(at); number == 0 || (math.Abs(number) >= 1e-6 && math.Abs(number) < 1e21) {
		return strconv.AppendFloat(out, number, 'f', -1, 64)
	}
	return nil
}

func writeString(out []byte, at unsafe.Pointer) []byte {
	start := len(out)
	if out = append(append(append(out, '"'), *(*string)(at)...), '"'); plainStringEnd(out, start) == len(out) {
		return out
	}
	return writeByLibrary(out[:start], *(*string)(at))
}

func writeRaw(out []byte, at unsafe.Pointer) []byte {
	if raw := *(*json.RawMessage)(at); plainStringEnd(raw, 0) == len(raw) || skipNumber(raw, 0) == len(raw) {
		return append(out, raw...)
	}
	return writeByLibrary(out, *(*json.RawMessage)(at))
}

func writeTime(out []byte, at unsafe.Pointer) []byte {
	out, err := (*time.Time)(at).AppendText(append(out, '"'))
	if err != nil {
		return nil
	}
	return append(out, '"')
}

func writeByLibrary(out []byte, value any) []byte {
	text, err := marshal(value)
	if err != nil {
		return nil
	}
	return append(out, text...)
}

// What follows is for one thread, and tests may run side by side. So only a component uses it.
var (
	scratch = make([]byte, 0, 1024)
	writers = map[reflect.Type]writer{}
	// Most functions emit one type.
	lastType   reflect.Type
	lastWriter writer
)

// briefly is writeRecord, for bytes that are used before the next call.
func briefly(record any) []byte {
	if runtime.GOARCH != "wasm" || record == nil {
		return writeRecord(record)
	}
	if t := reflect.TypeOf(record); t != lastType {
		write, isKnown := writers[t]
		if !isKnown {
			// An interface holds a pointer to anything larger than a pointer.
			if t.Size() > unsafe.Sizeof(unsafe.Pointer(nil)) {
				write = writerFor(t, 0)
			}
			writers[t] = write
		}
		lastType, lastWriter = t, write
	}
	if lastWriter != nil {
		if text := lastWriter(scratch, (*[2]unsafe.Pointer)(unsafe.Pointer(&record))[1]); text != nil {
			return text
		}
	}
	return writeRecord(record)
}

// newBriefWriter is [briefly] for one type, which spares the allocation of an interface.
func newBriefWriter[T any]() func(T) []byte {
	write, held := writerFor(reflect.TypeFor[T](), 0), new(T)
	return func(value T) []byte {
		if write != nil && runtime.GOARCH == "wasm" {
			*held = value
			if text := write(scratch, unsafe.Pointer(held)); text != nil {
				return text
			}
		}
		return writeRecord(value)
	}
}
