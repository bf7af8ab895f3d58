// Package errs owns the error values that every layer wraps, so that mpi and
// datatype can export the same ones.
package errs

import (
	"errors"
	"fmt"
)

// The kinds of failure. Package mpi documents each for users.
var (
	Arg          = errors.New("bad argument")
	PointerType  = errors.New("type holds pointers")
	TypeMismatch = errors.New("type mismatch")
	Truncated    = errors.New("message truncated")
	Aborted      = errors.New("job aborted")
	Closed       = errors.New("closed")
)

// New returns an error of the given kind whose text is only the formatted
// cause, so that a caller can put the call's name before it.
func New(kind error, format string, args ...any) error {
	return &cause{kind: kind, text: fmt.Sprintf(format, args...)}
}

type cause struct {
	kind error
	text string
}

func (c *cause) Error() string { return c.text }
func (c *cause) Unwrap() error { return c.kind }
