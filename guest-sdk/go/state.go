package plimsoll

import (
	"fmt"
	"iter"
	"slices"
	"strings"
)

// Stateful is what holds state: a [Context], a [Partition] or a [TriggerContext].
//
// Values are stored as JSON. What you read is a copy, so store it again after changing it.
type Stateful interface {
	stateHost() store
}

// ValueState is one value.
type ValueState[T any] struct {
	name  string
	load  func([]byte) T
	write func(T) []byte
}

// NewValueState takes a name that none of the function's other state has.
func NewValueState[T any](name string) ValueState[T] {
	return ValueState[T]{name, newLoader[T]("state " + name), newBriefWriter[T]()}
}

// Get gives the zero value and false if the value was never set, or has been cleared.
func (s ValueState[T]) Get(scope Stateful) (T, bool) {
	stored, ok := scope.stateHost().get(s.name)
	return s.load(stored), ok
}

// Set replaces the value.
func (s ValueState[T]) Set(scope Stateful, value T) {
	scope.stateHost().put(s.name, s.write(value))
}

// Clear deletes the value.
func (s ValueState[T]) Clear(scope Stateful) { scope.stateHost().delete(s.name) }

// ListState holds values in the order in which they were added. Adding one does not read the others.
type ListState[T any] struct {
	length ValueState[int]
	prefix string
	load   func([]byte) T
}

// NewListState takes a name that none of the function's other state has.
func NewListState[T any](name string) ListState[T] {
	return ListState[T]{NewValueState[int](name), name + "\x00", newLoader[T]("state " + name)}
}

// Len counts the values.
func (s ListState[T]) Len(scope Stateful) int {
	length, _ := s.length.Get(scope)
	return length
}

// Append adds a value at the end.
func (s ListState[T]) Append(scope Stateful, value T) {
	length := s.Len(scope)
	scope.stateHost().put(fmt.Sprintf("%s%016x", s.prefix, length), writeRecord(value))
	s.length.Set(scope, length+1)
}

// Values reads them all.
func (s ListState[T]) Values(scope Stateful) []T {
	var values []T
	for _, each := range scope.stateHost().scan(s.prefix) {
		values = append(values, s.load(each.value))
	}
	return values
}

// Clear deletes them all.
func (s ListState[T]) Clear(scope Stateful) {
	deleteAll(scope.stateHost(), s.prefix)
	s.length.Clear(scope)
}

// MapState is a map, each entry stored apart. Keys are compared by their JSON text.
type MapState[K, T any] struct {
	prefix  string
	loadKey func([]byte) K
	load    func([]byte) T
}

// NewMapState takes a name that none of the function's other state has.
func NewMapState[K, T any](name string) MapState[K, T] {
	return MapState[K, T]{name + "\x00", newLoader[K]("state " + name), newLoader[T]("state " + name)}
}

func (s MapState[K, T]) name(key K) string { return s.prefix + string(writeRecord(key)) }

// Get gives the zero value and false if the key is absent.
func (s MapState[K, T]) Get(scope Stateful, key K) (T, bool) {
	stored, ok := scope.stateHost().get(s.name(key))
	return s.load(stored), ok
}

// Set adds or replaces an entry.
func (s MapState[K, T]) Set(scope Stateful, key K, value T) {
	scope.stateHost().put(s.name(key), writeRecord(value))
}

// Delete does nothing if the key is absent.
func (s MapState[K, T]) Delete(scope Stateful, key K) { scope.stateHost().delete(s.name(key)) }

// All gives the entries in the order of their keys' JSON text.
func (s MapState[K, T]) All(scope Stateful) iter.Seq2[K, T] {
	return func(yield func(K, T) bool) {
		for _, each := range scope.stateHost().scan(s.prefix) {
			if !yield(s.loadKey([]byte(each.name[len(s.prefix):])), s.load(each.value)) {
				return
			}
		}
	}
}

// Clear deletes every entry.
func (s MapState[K, T]) Clear(scope Stateful) { deleteAll(scope.stateHost(), s.prefix) }

func deleteAll(h store, prefix string) {
	for _, each := range h.scan(prefix) {
		h.delete(each.name)
	}
}

type entry struct {
	name  string
	value []byte
}

// entries is a scope's state in a batch or a test, in order of name.
type entries []entry

func (e entries) find(name string) (int, bool) {
	if len(e) == 1 && e[0].name == name {
		return 0, true
	}
	return slices.BinarySearchFunc(e, name, func(each entry, name string) int {
		return strings.Compare(each.name, name)
	})
}

func (e entries) get(name string) ([]byte, bool) {
	if i, ok := e.find(name); ok {
		return e[i].value, true
	}
	return nil, false
}

func (e *entries) put(name string, value []byte) {
	if i, ok := e.find(name); ok {
		(*e)[i].value = value
	} else {
		*e = slices.Insert(*e, i, entry{name, value})
	}
}

func (e *entries) delete(name string) {
	if i, ok := e.find(name); ok {
		*e = slices.Delete(*e, i, i+1)
	}
}

func (e entries) scan(prefix string) []entry {
	from, _ := e.find(prefix)
	until, _ := e.find(scanEnd(prefix))
	return slices.Clone(e[from:until])
}

func scanEnd(prefix string) string { return prefix[:len(prefix)-1] + "\x01" }
