package plimsoll

import (
	"encoding"
	"encoding/binary"
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unsafe"
)

// A shortcut reads the value at data[at:], and returns where that ends, or giveUp.
type shortcut func(data []byte, at int, into unsafe.Pointer) int

type field struct {
	name   string
	offset uintptr
	read   shortcut
	// A basic type is a bool, a string, an int, an int64 or a float64, or a pointer to or a slice of one.
	isBasic, isPointer bool
	// That of the value or of what it points to, if the host can decode it. Otherwise Invalid.
	kind reflect.Kind
}

var basicShortcuts = map[reflect.Type]shortcut{}

func init() {
	addShortcuts[bool](readBool)
	addShortcuts[string](readString)
	addShortcuts[float64](readFloat)
	addShortcuts[int64](readInteger[int64])
	addShortcuts[int](readInteger[int])
}

// addShortcuts serves T, *T and []T.
func addShortcuts[T any](read shortcut) {
	basicShortcuts[reflect.TypeFor[T]()] = read
	// Allocating costs more than reading, so values are made many at a time.
	var unused []T
	basicShortcuts[reflect.TypeFor[*T]()] = func(data []byte, at int, into unsafe.Pointer) int {
		if len(unused) == 0 {
			unused = make([]T, 32)
		}
		*(**T)(into), unused = &unused[0], unused[1:]
		return read(data, at, unsafe.Pointer(*(**T)(into)))
	}
	basicShortcuts[reflect.TypeFor[[]T]()] = func(data []byte, at int, into unsafe.Pointer) int {
		if len(unused) < 4 {
			unused = make([]T, 32)
		}
		items := unused[:0]
		at, more := enter(data, at, '[', ']')
		for more {
			items = append(items, *new(T))
			at, more = next(data, read(data, at, unsafe.Pointer(&items[len(items)-1])), ']')
		}
		*(*[]T)(into), unused = slices.Clip(items), unused[min(len(items), len(unused)):]
		return at
	}
}

// shortcutFor gives nil for a type that has none.
func shortcutFor(t reflect.Type) shortcut {
	if read := basicShortcuts[t]; read != nil {
		return read
	}
	if fields := fieldsOf(t); fields != nil {
		return (&structReader{fields: fields}).read
	}
	return nil
}

// fieldsOf gives nil unless the type is a struct whose fields have plain names and options.
func fieldsOf(t reflect.Type) []field {
	if t.Kind() != reflect.Struct || readsItself(t) {
		return nil
	}
	var fields []field
	for i := range t.NumField() {
		each := t.Field(i)
		name, options, isSkipped := jsonTag(each)
		if isSkipped {
			continue
		}
		if each.Anonymous || !isPlainName(name) || strings.Contains(options, "string") ||
			findField(fields, name) != nil {
			return nil
		}
		own := field{name: name, offset: each.Offset, read: shortcutFor(each.Type)}
		if own.read == nil {
			own.read = byLibrary(each.Type)
		}
		own.isBasic, own.isPointer = basicShortcuts[each.Type] != nil, each.Type.Kind() == reflect.Pointer
		if own.isBasic && own.isPointer {
			own.kind = each.Type.Elem().Kind()
		} else if own.isBasic && each.Type.Kind() != reflect.Slice {
			own.kind = each.Type.Kind()
		}
		fields = append(fields, own)
	}
	return fields
}

// jsonTag gives a field's name in JSON and its options, and whether encoding/json skips it.
func jsonTag(each reflect.StructField) (name, options string, isSkipped bool) {
	tag := each.Tag.Get("json")
	name, options, _ = strings.Cut(tag, ",")
	if name == "" {
		name = each.Name
	}
	return name, options, !each.Anonymous && (!each.IsExported() || tag == "-")
}

func readsItself(t reflect.Type) bool {
	pointer := reflect.PointerTo(t)
	return pointer.Implements(reflect.TypeFor[json.Unmarshaler]()) ||
		pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

func byLibrary(t reflect.Type) shortcut {
	if t == reflect.TypeFor[time.Time]() {
		return readTime
	}
	return func(data []byte, at int, into unsafe.Pointer) int {
		end := skipValue(data, at, 0)
		if end == giveUp || json.Unmarshal(data[at:end], reflect.NewAt(t, into).Interface()) != nil {
			return giveUp
		}
		return end
	}
}

// findField ignores case, as encoding/json does. Both names are ASCII.
func findField(fields []field, name string) *field {
	for i := range fields {
		known := fields[i].name
		if len(known) == len(name) && known[0]|' ' == name[0]|' ' && strings.EqualFold(known, name) {
			return &fields[i]
		}
	}
	return nil
}

// leadIn is the text from the end of one value to the start of the next, such as `,"name":`, if that
// fits two words.
type leadIn struct {
	words, masks [2]uint64
	length       int
	// Nil for a member that the struct does not have.
	field *field
}

type structReader struct {
	fields []field
	// Records mostly repeat the members of the one before, so each lead-in is tried there first.
	predicted [64]leadIn
}

func (s *structReader) read(data []byte, at int, into unsafe.Pointer) int {
	for member := uint(0); at != giveUp; member++ {
		lead, isPredicted := &s.predicted[min(member, uint(len(s.predicted)-1))], false
		if member > 0 && at == len(data)-1 && data[at] == '}' {
			return len(data)
		}
		if len(data)-at >= 16 {
			first, second := binary.LittleEndian.Uint64(data[at:]), binary.LittleEndian.Uint64(data[at+8:])
			isPredicted = (first&lead.masks[0]^lead.words[0])|(second&lead.masks[1]^lead.words[1]) == 0
		}
		if !isPredicted || lead.masks[0] == 0 {
			if end, more := s.learn(lead, data, at, member == 0); !more {
				return end
			}
		}
		if at += lead.length; lead.field != nil {
			at = lead.field.read(data, at, unsafe.Add(into, lead.field.offset))
		} else if end := skipShortValue(data, at); end != giveUp {
			at = end
		} else {
			at = skipValue(data, at, 0)
		}
	}
	return giveUp
}

// learn reads a lead-in. If there is none, it says where the object ends.
func (s *structReader) learn(lead *leadIn, data []byte, from int, isFirst bool) (at int, more bool) {
	if isFirst {
		at, more = enter(data, from, '{', '}')
	} else {
		at, more = next(data, from, '}')
	}
	if !more {
		return at, false
	}
	end := plainStringEnd(data, at)
	valueAt := afterColon(data, end)
	if valueAt == giveUp {
		return giveUp, false
	}
	*lead = leadIn{length: valueAt - from, field: findField(s.fields, unsafe.String(&data[at+1], end-at-2))}
	for word := 0; lead.length <= 16 && word*8 < lead.length; word++ {
		lead.masks[word] = ^uint64(0) >> (64 - 8*min(lead.length-word*8, 8))
		lead.words[word] = wordAt(data, from+word*8) & lead.masks[word]
	}
	return at, true
}

func readTime(data []byte, at int, into unsafe.Pointer) int {
	end := skipValue(data, at, 0)
	if end == giveUp || (*time.Time)(into).UnmarshalJSON(data[at:end]) != nil {
		return giveUp
	}
	return end
}

func readBool(data []byte, at int, into unsafe.Pointer) int {
	if *(*bool)(into) = byteAt(data, at) == 't'; *(*bool)(into) {
		return skipWord(data, at, "true")
	}
	return skipWord(data, at, "false")
}

func readString(data []byte, at int, into unsafe.Pointer) int {
	end := plainStringEnd(data, at)
	if end == giveUp {
		return byLibrary(reflect.TypeFor[string]())(data, at, into)
	}
	*(*string)(into) = string(data[at+1 : end-1])
	return end
}

func readFloat(data []byte, at int, into unsafe.Pointer) int {
	end := skipNumber(data, at)
	if end == giveUp {
		return giveUp
	}
	number, err := strconv.ParseFloat(unsafe.String(&data[at], end-at), 64)
	if err != nil {
		return giveUp
	}
	*(*float64)(into) = number
	return end
}

// readInteger stops before a fraction or an exponent, on which its caller then gives up.
func readInteger[T int | int64](data []byte, at int, into unsafe.Pointer) int {
	const digitsThatAlwaysFit = 18
	sign := int64(1)
	if byteAt(data, at) == '-' {
		sign, at = -1, at+1
	}
	end := skipWholePart(data, at)
	if end == giveUp || end-at > digitsThatAlwaysFit {
		return giveUp
	}
	var number int64
	for ; end-at >= 8; at += 8 {
		digits := binary.LittleEndian.Uint64(data[at:]) & (0x0f * eachByte)
		pairs := (digits*10 + digits>>8) & 0x00ff00ff00ff00ff
		quads := (pairs*100 + pairs>>16) & 0x0000ffff0000ffff
		number = number*1e8 + int64(quads&0xffff*10_000+quads>>32)
	}
	for _, digit := range data[at:end] {
		number = number*10 + int64(digit-'0')
	}
	if *(*T)(into) = T(sign * number); int64(*(*T)(into)) != sign*number {
		return giveUp
	}
	return end
}

func isPlainName(name string) bool {
	return strings.IndexFunc(name, func(each rune) bool {
		isLetter := each|' ' >= 'a' && each|' ' <= 'z'
		return !isLetter && !strings.ContainsRune("0123456789_-.@$", each)
	}) < 0
}
