package plimsoll

import (
	"math"
	"reflect"
	"runtime"
	"unsafe"
)

// The tags of a field's values, as wit/batch/batch.wit numbers them.
const (
	tagMissing = iota
	tagNull
	tagFalse
	tagTrue
	tagInteger
	tagFloat
	tagText
	tagJSON
)

// The host takes twice as many, for both sides together.
const mostFields = 32

// column has a word for each row, or one for all.
type column struct {
	words []int64
	mask  int
}

func (c *column) at(row int) int64 { return c.words[row&c.mask] }

// referred gives the bytes that a word refers to.
func referred(text []byte, word int64) []byte {
	start := int(word >> 32)
	end := start + int(uint32(word))
	return text[start:end:end]
}

// fieldColumn is a field that some row has.
type fieldColumn struct {
	*field
	tags, values column
}

// decodedRows is a batch's records, as the host has decoded them.
type decodedRows struct {
	// For the side of the current row.
	columns []fieldColumn
	text    []byte
	row     int
	// Whether the current event has asked for a record's bytes.
	wantsBytes bool
}

// input is a record as it has come. With decoded fields, its bytes are nil unless the batch has them.
type input struct {
	data    []byte
	decoded *decodedRows
}

func whole(data []byte) input { return input{data: data} }

func (in input) bytes() []byte {
	if in.decoded != nil {
		in.decoded.wantsBytes = true
	}
	return in.data
}

// newRecordReader reads records of one type, and adds its fields to the guest's sides.
func newRecordReader[T any](g *Guest) func(input) (T, error) {
	fields := fieldsOf(reflect.TypeFor[T]())
	if len(fields) > mostFields || runtime.GOARCH != "wasm" {
		fields = nil
	}
	g.sides = append(g.sides, fields)
	parse, value := newReader[T](), new(T)
	return func(in input) (T, error) {
		if in.decoded != nil {
			var zero T
			if *value = zero; in.decoded.fill(unsafe.Pointer(value)) {
				return *value, nil
			}
		}
		return parse(in.bytes())
	}
}

var null = []byte("null")

// Allocating costs more than reading, so what pointers point to is made many at a time.
var spareWords []uint64

// fill does what encoding/json would with the record's bytes, or gives false.
func (d *decodedRows) fill(record unsafe.Pointer) bool {
	for i := range d.columns {
		each := &d.columns[i]
		tag := each.tags.at(d.row)
		if tag == tagMissing || (tag == tagNull && each.isBasic) {
			continue
		}
		value, into := each.values.at(d.row), unsafe.Add(record, each.offset)
		if tag == tagJSON || tag == tagNull {
			text := null
			if tag == tagJSON {
				text = referred(d.text, value)
			}
			if each.read(text, 0, into) != len(text) {
				return false
			}
			continue
		}
		if each.isPointer {
			if each.kind == reflect.String {
				*(**string)(into) = new(string)
			} else {
				if len(spareWords) == 0 {
					spareWords = make([]uint64, 128)
				}
				*(**uint64)(into), spareWords = &spareWords[0], spareWords[1:]
			}
			into = *(*unsafe.Pointer)(into)
		}
		switch kind := each.kind; {
		case tag == tagInteger && (kind == reflect.Int64 || kind == reflect.Int):
			*(*int64)(into) = value
		case tag == tagText && kind == reflect.String:
			*(*string)(into) = string(referred(d.text, value))
		case tag == tagFloat && kind == reflect.Float64:
			*(*float64)(into) = math.Float64frombits(uint64(value))
		case tag == tagInteger && kind == reflect.Float64:
			*(*float64)(into) = float64(value)
		case (tag == tagFalse || tag == tagTrue) && kind == reflect.Bool:
			*(*bool)(into) = tag == tagTrue
		default:
			return false
		}
	}
	return true
}
