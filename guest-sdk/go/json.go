package plimsoll

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"unsafe"
)

// newReader reads records of one type.
func newReader[T any]() func([]byte) (T, error) {
	if raw, ok := any(func(data []byte) ([]byte, error) { return bytes.Clone(data), nil }).(func([]byte) (T, error)); ok {
		return raw
	}
	// The shortcut is for one thread, and tests may run side by side.
	if shortcut := shortcutFor(reflect.TypeFor[T]()); shortcut != nil && runtime.GOARCH == "wasm" {
		return withShortcut[T](shortcut)
	}
	return unmarshal[T]
}

func unmarshal[T any](data []byte) (value T, err error) {
	err = json.Unmarshal(data, &value)
	return value, err
}

// In WebAssembly, encoding/json takes ten times as long as the rest of a typical function. So plain
// values have a shortcut, which gives up on anything unusual or wrong. encoding/json then does the
// work, and so defines every result and every error.
func withShortcut[T any](read shortcut) func([]byte) (T, error) {
	value := new(T)
	return func(data []byte) (T, error) {
		var zero T
		if *value = zero; read(data, 0, unsafe.Pointer(value)) == len(data) {
			return *value, nil
		}
		return unmarshal[T](data)
	}
}

// newLoader reads what the host has kept. Nil stands for the zero value.
func newLoader[T any](what string) func([]byte) T {
	read, isHollow := newReader[T](), hasOnlyHiddenFields(reflect.TypeFor[T]())
	return func(saved []byte) (value T) {
		if isHollow {
			panic(fmt.Errorf("%s is kept as JSON, and %T has no exported field; capitalise their names", what, value))
		}
		if saved == nil {
			return value
		}
		value, err := read(saved)
		if err != nil {
			panic(fmt.Errorf("%s cannot be read: %w", what, err))
		}
		return value
	}
}

func hasOnlyHiddenFields(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return t.Name() == "" && hasOnlyHiddenFields(t.Elem())
	case reflect.Struct:
		isExported := func(field reflect.StructField) bool { return field.IsExported() }
		return t.NumField() > 0 && !readsItself(t) && !slices.ContainsFunc(reflect.VisibleFields(t), isExported)
	}
	return false
}

func writeRecord(record any) []byte {
	if raw, ok := record.([]byte); ok {
		return append([]byte{}, raw...)
	}
	return writeJSON(record)
}

func writeJSON(value any) []byte {
	text, err := marshal(value)
	if err != nil {
		panic(err)
	}
	return text
}

func marshal(value any) ([]byte, error) {
	switch number := value.(type) {
	case int:
		return strconv.AppendInt(nil, int64(number), 10), nil
	case int64:
		return strconv.AppendInt(nil, number, 10), nil
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	return text.Bytes()[:text.Len()-len("\n")], nil
}

func written[T any](value T, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	return writeRecord(value), nil
}
