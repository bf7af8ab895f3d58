package layout

import (
	"reflect"
	"sync"

	"github.com/nempi/nempi/internal/errs"
)

// Byte is the type of one uint8.
var Byte = describe(reflect.TypeFor[byte]()).t

// Elem returns the type of one T, whole. It returns the same pointer every time.
// If T holds pointers, only the type's Err means anything.
func Elem[T any]() *Type { return lookup((*T)(nil)) }

// For is Elem that returns nil if T holds pointers.
func For[T any]() *Type {
	if t := Elem[T](); t.err == nil {
		return t
	}
	return nil
}

// PointerError returns the error for a T that [For] refuses.
func PointerError[T any]() error { return Elem[T]().err }

// elemOf is Elem, without its cache.
func elemOf(rt reflect.Type) *Type {
	const advice = "only plain data can be sent as it lies in memory, so use package mpigob for this type"
	switch d := describe(rt); {
	case d.t != nil:
		return d.t
	case d.path == "":
		return &Type{err: errs.New(errs.PointerType, "type %v holds pointers; %s", rt, advice)}
	default:
		return &Type{err: errs.New(errs.PointerType, "type %v holds pointers (%s has type %v); %s", rt, d.path, d.culprit, advice)}
	}
}

// A description is what reflection found out about a Go type.
type description struct {
	t *Type // nil if it holds pointers; then the rest says where

	path    string // such as ".Cells[0].Name"
	culprit reflect.Type
}

// descriptions maps a reflect.Type to its *description. It also keeps the walk
// linear when a struct uses one type in many fields.
var descriptions sync.Map

var kindSigs = map[reflect.Kind]Sig{
	reflect.Bool: sigBool, reflect.Uintptr: sigUintptr,
	reflect.Int8: sigInt8, reflect.Int16: sigInt16, reflect.Int32: sigInt32,
	reflect.Int64: sigInt64, reflect.Int: sigInt64,
	reflect.Uint8: Raw, reflect.Uint16: sigUint16, reflect.Uint32: sigUint32,
	reflect.Uint64: sigUint64, reflect.Uint: sigUint64,
	reflect.Float32: sigFloat32, reflect.Float64: sigFloat64,
	reflect.Complex64: sigComplex64, reflect.Complex128: sigComplex128,
}

func describe(rt reflect.Type) *description {
	d, ok := descriptions.Load(rt)
	if !ok {
		d, _ = descriptions.LoadOrStore(rt, walk(rt))
	}
	return d.(*description)
}

func walk(rt reflect.Type) *description {
	size := int(rt.Size())
	var kinds sequenceBuilder
	switch sig, basic := kindSigs[rt.Kind()]; {
	case basic:
		kinds.add(&basicSequences[sig], size)
	case size == 0: // even [0]func() holds no pointer
	case rt.Kind() == reflect.Array:
		elem := describe(rt.Elem())
		if elem.t == nil {
			return elem.within("[0]")
		}
		kinds.add(elem.t.kinds, size)
	case rt.Kind() == reflect.Struct:
		padding := &basicSequences[sigPadding]
		for field := range rt.Fields() {
			member := describe(field.Type)
			if member.t == nil {
				return member.within("." + field.Name)
			}
			kinds.add(padding, int(field.Offset)-kinds.size)
			kinds.add(member.t.kinds, member.t.size)
		}
		kinds.add(padding, size-kinds.size)
	default:
		return &description{culprit: rt}
	}
	all := interval{0, size}
	t := &Type{size: size, unit: size, bounds: all, touched: all, align: rt.Align(), shape: run(size), kinds: kinds.finish()}
	return &description{t: t.seal(rt.String())}
}

// within returns the description of a type that holds d's at the given step.
func (d *description) within(step string) *description {
	return &description{path: step + d.path, culprit: d.culprit}
}
