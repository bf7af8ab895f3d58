package mpigob

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"reflect"
)

// encode appends to head. It takes a pointer so that gob sees T itself, even if it is an interface.
func encode[T any](head []byte, v *T) (message []byte, err error) {
	defer catch(&err)
	value := reflect.ValueOf(v).Elem()
	if err := new(path).check(value); err != nil {
		return nil, err
	}
	// With a second pointer, gob fails on some types that encode themselves.
	if value.Kind() != reflect.Pointer {
		value = value.Addr()
	} else if value.IsNil() {
		return nil, errors.New("it is a nil pointer")
	}
	stream := bytes.NewBuffer(head)
	err = gob.NewEncoder(stream).EncodeValue(value)
	return stream.Bytes(), err
}

func decode[T any](v *T, message []byte) (err error) {
	defer catch(&err)
	stream := bytes.NewReader(message)
	if err := gob.NewDecoder(stream).Decode(v); err != nil {
		return err
	}
	if stream.Len() > 0 {
		return fmt.Errorf("%d bytes follow the value", stream.Len())
	}
	return nil
}

// catch turns a panic into an error: gob's own, or that of a type's marshalling method.
func catch(err *error) {
	if value := recover(); value != nil {
		*err = fmt.Errorf("panic: %v", value)
	}
}
