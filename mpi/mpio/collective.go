package mpio

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"syscall"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/coll"
	"github.com/nempi/nempi/mpi/internal/core"
)

// A call is one of the package's collective calls.
type call uint8

const (
	callCreate call = iota
	callOpen
	callClose
	callWriteBox
	callReadBox
	callWriteOrdered
)

func (c call) String() string {
	return [...]string{"Create", "Open", "Close", "WriteBox", "ReadBox", "WriteOrdered"}[c]
}

// A collective is one call of this package, as a rank takes part in it. The ranks communicate
// only by package mpi's collectives, so that one which discards the file, fails or finalizes
// leaves no other waiting.
type collective struct {
	*mpi.Comm
	call call
}

// A report is what a rank brings to each step of a collective. It is the same type in
// every call, so that ranks in different calls find that out.
type report struct {
	call    call
	failure failure
	access  access   // at the start of a read or a write
	version identity // in Open
}

// agree returns nil, or on every rank the error of the lowest whose own is not nil.
func (x collective) agree(own error) error {
	_, err := x.share(report{}, own)
	return err
}

// confirm returns nil on every rank or on none, even if a context ends meanwhile. agree
// cannot promise that: a context may end it on one rank alone.
func (x collective) confirm() error { return coll.Confirm((*core.Comm)(x.Comm), x.call.String()) }

// share is agree that also returns every rank's report.
func (x collective) share(mine report, own error) ([]report, error) {
	mine.call, mine.failure = x.call, failureOf(own)
	all, err := coll.AllgatherValue((*core.Comm)(x.Comm), x.call.String(), mine)
	if err != nil {
		return nil, err
	}
	if rank := slices.IndexFunc(all, func(r report) bool { return r.call != all[0].call }); rank >= 0 {
		return nil, errs.New(mpi.ErrArg, "rank 0 called %v, and rank %d called %v; all ranks must make the same calls in one order", all[0].call, rank, all[rank].call)
	}
	rank := slices.IndexFunc(all, func(r report) bool { return r.failure.failed })
	if rank < 0 {
		return all, nil
	}
	var text []byte
	if rank == x.Rank() {
		text = []byte(own.Error())
	}
	if text, err = mpi.BcastAppend(x.Comm, nil, text, rank); err != nil {
		return nil, err
	}
	return nil, &rankError{failure: all[rank].failure, text: fmt.Sprintf("on rank %d: %s", rank, text)}
}

// sentinels are the errors that keep their identity from rank to rank, besides a syscall.Errno.
var sentinels = []error{
	mpi.ErrArg, mpi.ErrPointerType, mpi.ErrTypeMismatch, mpi.ErrClosed,
	fs.ErrNotExist, fs.ErrExist, fs.ErrPermission, io.ErrUnexpectedEOF,
}

// A failure is what errors.Is can tell of an error, with no pointers.
type failure struct {
	failed    bool
	sentinels uint16 // a bit for each that it is
	errno     syscall.Errno
}

func failureOf(err error) failure {
	if err == nil {
		return failure{}
	}
	f := failure{failed: true}
	for i, sentinel := range sentinels {
		if errors.Is(err, sentinel) {
			f.sentinels |= 1 << i
		}
	}
	errors.As(err, &f.errno)
	return f
}

// A rankError is one rank's error, as all of them return it.
type rankError struct {
	failure
	text string
}

func (e *rankError) Error() string { return e.text }

func (e *rankError) Unwrap() (causes []error) {
	for i, sentinel := range sentinels {
		if e.sentinels&(1<<i) != 0 {
			causes = append(causes, sentinel)
		}
	}
	if e.errno != 0 {
		causes = append(causes, e.errno)
	}
	return causes
}
