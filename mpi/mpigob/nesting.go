package mpigob

import (
	"encoding"
	"encoding/gob"
	"fmt"
	"reflect"
	"sync"
)

const (
	// maxDepth keeps gob's recursion well inside a goroutine's 1 GB of stack.
	// Each pointer, interface, struct, slice, array and map is a level.
	maxDepth = 200_000
	// trustedDepth spares ordinary values the cost of remembering addresses.
	trustedDepth = 32
)

// A path leads from a value to one of its parts. Following a cycle, gob would
// overflow the stack, which ends the process and cannot be recovered from.
type path struct {
	depth int
	open  map[reference]bool
}

type reference struct {
	typ     reflect.Type
	address uintptr
	length  int
}

// check refuses a value that contains itself, or nests deeper than maxDepth.
func (p *path) check(v reflect.Value) error {
	if !v.IsValid() || !unbounded(v.Type()) {
		return nil
	}
	p.depth++
	if p.depth > maxDepth {
		return fmt.Errorf("it nests more than %d deep", maxDepth)
	}
	defer func() { p.depth-- }()
	if k := v.Kind(); p.depth > trustedDepth && (k == reflect.Pointer || k == reflect.Map || k == reflect.Slice) {
		r := reference{typ: v.Type(), address: v.Pointer()}
		if k == reflect.Slice {
			r.length = v.Len()
		}
		if p.open[r] {
			return fmt.Errorf("it contains itself, through a %v", v.Type())
		}
		if p.open == nil {
			p.open = map[reference]bool{}
		}
		p.open[r] = true
		defer delete(p.open, r)
	}
	return p.checkParts(v)
}

func (p *path) checkParts(v reflect.Value) (err error) {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		err = p.check(v.Elem())
	case reflect.Struct:
		for i := 0; i < v.NumField() && err == nil; i++ {
			if v.Type().Field(i).IsExported() {
				err = p.check(v.Field(i))
			}
		}
	case reflect.Slice, reflect.Array:
		for i := 0; i < v.Len() && err == nil; i++ {
			err = p.check(v.Index(i))
		}
	case reflect.Map:
		for entry := v.MapRange(); err == nil && entry.Next(); {
			if err = p.check(entry.Key()); err == nil {
				err = p.check(entry.Value())
			}
		}
	}
	return err
}

var unboundedTypes sync.Map // reflect.Type to bool

// unbounded reports whether gob may meet any depth in a value of type t.
func unbounded(t reflect.Type) bool {
	known, ok := unboundedTypes.Load(t)
	if !ok {
		known = recurs(t, map[reflect.Type]bool{})
		unboundedTypes.Store(t, known)
	}
	return known == true
}

// recurs reports whether t leads to an interface, or to a type that encloses it.
func recurs(t reflect.Type, enclosing map[reflect.Type]bool) bool {
	if t.Kind() == reflect.Interface || enclosing[t] {
		return true
	}
	if p := reflect.PointerTo(t); p.Implements(reflect.TypeFor[gob.GobEncoder]()) || p.Implements(reflect.TypeFor[encoding.BinaryMarshaler]()) {
		return false // it encodes itself, and may well handle cycles
	}
	enclosing[t] = true
	defer delete(enclosing, t)
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array:
		return recurs(t.Elem(), enclosing)
	case reflect.Map:
		return recurs(t.Key(), enclosing) || recurs(t.Elem(), enclosing)
	case reflect.Struct:
		for field := range t.Fields() {
			if field.IsExported() && recurs(field.Type, enclosing) {
				return true
			}
		}
	}
	return false
}
