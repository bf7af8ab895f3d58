//go:build libmpi

package libmpi

// Errors and their handlers. A function that C has called gives up by fail, which
// unwinds to its deferred catch. That returns a code, and the front calls the handler.

// #include "backend.h"
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
)

// A failure is why a call has failed.
type failure struct {
	code C.int // a class, until it is recorded; or any code that a callback has returned
	text string
	call string
	route
}

// A route is what the error handler needs to know of a request's failure.
type route struct {
	on    *comm // whose handler applies, in the place of the call's own communicator
	first C.int // for MPI_ERR_IN_STATUS, the code in the first status that has one
}

func fail(class int, format string, args ...any) {
	panic(&failure{code: C.int(class), text: fmt.Sprintf(format, args...)})
}

// check fails with an error of the engine's, if there is one.
func check(err error) {
	if err != nil {
		panic(failureOf(err))
	}
}

// callbackFailure returns that for a code which a function of the program's has returned, or nil.
func callbackFailure(code C.int) *failure {
	if code == C.MPI_SUCCESS {
		return nil
	}
	return &failure{code: code}
}

// raise fails with f, unless that is nil.
func (f *failure) raise() {
	if f != nil {
		panic(f)
	}
}

// count returns n, unless it is negative.
func count(n int) int {
	if n < 0 {
		fail(C.MPI_ERR_COUNT, "the count %d is negative", n)
	}
	return n
}

// forC drops what the engine's errors say to Go programs only.
var forC = strings.NewReplacer("mpi: ", "", "; use RecvAppend", "", "uint8s", "bytes")

func failureOf(err error) *failure {
	f := &failure{code: C.MPI_ERR_OTHER, text: forC.Replace(err.Error())}
	switch {
	case errors.Is(err, layout.ErrNullAddress):
		f.code = C.MPI_ERR_BUFFER
	case errors.Is(err, errs.Truncated):
		f.code = C.MPI_ERR_TRUNCATE
	case errors.Is(err, errs.TypeMismatch):
		f.code = C.MPI_ERR_TYPE
	case errors.Is(err, errs.Aborted):
		f.code = C.MPI_ERR_PROC_ABORTED
	case errors.Is(err, errs.Closed):
		f.code = C.MPI_ERR_COMM
	case errors.Is(err, errs.Arg):
		f.code = C.MPI_ERR_ARG
	}
	return f
}

// catch turns a failure into the code that C gets.
func catch(code *C.int) {
	switch f := recover().(type) {
	case nil:
	case *failure:
		*code = f.record()
		if f.route != (route{}) {
			codes.Lock()
			codes.routes[*code] = f.route
			codes.Unlock()
		}
	default:
		panic(f)
	}
}

// A code of the library's is a class, and above that the serial number of a failure, if it
// has one. The program's own codes and classes follow MPI_ERR_LASTCODE.
const (
	classBits = 8
	serials   = C.MPI_ERR_LASTCODE >> classBits

	// keptFailures is how many of the latest have their text, and not only their class.
	keptFailures = 256
)

var codes = struct {
	sync.Mutex
	serial      C.int
	recent      [keptFailures]failure
	unsupported failure     // the latest, as all have one code
	added       []addedCode // from MPI_ERR_LASTCODE+1 on

	// routes has an entry from a call's return until nempi_handler takes it. Other
	// threads may meanwhile push its failure out of recent.
	routes map[C.int]route
}{routes: map[C.int]route{}}

type addedCode struct {
	class C.int // its own number if it is a class, and 0 once it is removed
	text  string
}

// record returns a code from which the failure can be found again.
func (f *failure) record() C.int {
	codes.Lock()
	defer codes.Unlock()
	switch {
	case f.code == C.NEMPI_UNSUPPORTED:
		codes.unsupported = *f
	case f.text != "":
		codes.serial = codes.serial%(serials-1) + 1
		f.code |= codes.serial << classBits
		codes.recent[codes.serial%keptFailures] = failure{code: f.code, text: f.text}
	}
	return f.code
}

// recorded returns a code's failure, or nil. The caller holds the lock.
func recorded(code C.int) *failure {
	if code == C.NEMPI_UNSUPPORTED {
		return &codes.unsupported
	}
	if f := &codes.recent[uint32(code)>>classBits%keptFailures]; f.code == code && f.text != "" {
		return f
	}
	return nil
}

// added returns a code that the program has added, or nil. The caller holds the lock.
func added(code C.int) *addedCode {
	if i := int(code) - C.MPI_ERR_LASTCODE - 1; i >= 0 && i < len(codes.added) && codes.added[i].class != 0 {
		return &codes.added[i]
	}
	return nil
}

func needAdded(code C.int) *addedCode {
	a := added(code)
	if a == nil {
		fail(C.MPI_ERR_ARG, "%d is not an error code that the program has added", code)
	}
	return a
}

// describe returns a code's class and text.
func describe(code C.int) (class C.int, text string) {
	codes.Lock()
	defer codes.Unlock()
	switch {
	case added(code) != nil:
		return added(code).class, added(code).text
	case code == C.NEMPI_UNSUPPORTED:
		class = C.MPI_ERR_UNSUPPORTED_OPERATION
	case code == C.MPI_ERR_LASTCODE:
		class = code
	case code < 0 || code > C.MPI_ERR_LASTCODE:
		class = C.MPI_ERR_UNKNOWN
	default:
		class = code & (1<<classBits - 1)
	}
	text = fmt.Sprint("error class ", class)
	for _, c := range classes() {
		if c.class == class {
			text = C.GoString(c.name)
		}
	}
	if f := recorded(code); f != nil {
		text = strings.TrimPrefix(f.call+": "+text+": "+f.text, ": ")
	}
	return class, text
}

//export nempi_Error_class
func nempi_Error_class(of C.int, class ints) (code C.int) {
	defer catch(&code)
	found, _ := describe(of)
	class.put(int(found))
	return
}

//export nempi_Error_string
func nempi_Error_string(of C.int, dst *C.char, length ints) (code C.int) {
	defer catch(&code)
	_, text := describe(of)
	length.put(putText(dst, C.MPI_MAX_ERROR_STRING, text))
	return
}

// Without a class it adds one.
//
//export nempi_Add_error_code
func nempi_Add_error_code(class, made ints) (code C.int) {
	defer catch(&code)
	made.need()
	codes.Lock()
	defer codes.Unlock()
	next := C.int(C.MPI_ERR_LASTCODE + 1 + len(codes.added))
	entry := addedCode{class: next}
	if class.given() {
		entry.class = class.handle()
		if (entry.class <= 0 || entry.class >= 1<<classBits) && needAdded(entry.class).class != entry.class {
			fail(C.MPI_ERR_ARG, "%d is an error code, and not a class", entry.class)
		}
	} else {
		*worldAttributes[C.MPI_LASTUSEDCODE].at = C.MPI_Aint(next)
	}
	codes.added = append(codes.added, entry)
	made.setHandle(next)
	return
}

//export nempi_Add_error_string
func nempi_Add_error_string(of C.int, s *C.char) (code C.int) {
	defer catch(&code)
	codes.Lock()
	defer codes.Unlock()
	needAdded(of).text = text(s)
	return
}

//export nempi_Remove_error_code
func nempi_Remove_error_code(of, isClass C.int) (code C.int) {
	defer catch(&code)
	codes.Lock()
	defer codes.Unlock()
	a := needAdded(of)
	if (a.class == of) != (isClass != 0) {
		fail(C.MPI_ERR_ARG, "a class is removed by MPI_Remove_error_class, and a code by MPI_Remove_error_code")
	}
	for i := range codes.added {
		if other := &codes.added[i]; a.text != "" || other != a && other.class == of {
			fail(C.MPI_ERR_OTHER, "%d still has a string or a code; remove those first", of)
		}
	}
	a.class = 0
	return
}

// An errhandler is an MPI_Errhandler.
type errhandler struct {
	counted
	function address // 0 if it is predefined
}

var (
	errhandlers = table[*errhandler]{kind: "MPI_Errhandler", null: C.MPI_ERRHANDLER_NULL, class: C.MPI_ERR_ARG}

	errorsAreFatal = &errhandler{counted: counted{handle: C.MPI_ERRORS_ARE_FATAL, predefined: true}}
	errorsAbort    = &errhandler{counted: counted{handle: C.MPI_ERRORS_ABORT, predefined: true}}
	errorsReturn   = &errhandler{counted: counted{handle: C.MPI_ERRORS_RETURN, predefined: true}}
)

func errhandlerOf(h handle) *errhandler {
	for _, e := range []*errhandler{errorsAreFatal, errorsAbort, errorsReturn} {
		if h == e.handle {
			return e
		}
	}
	return *errhandlers.get(h)
}

// nempi_handler returns the program's function for an error, if any, the communicator and
// the code to pass it, and the code for the call to return. It ends the job if the error is fatal.
//
//export nempi_handler
func nempi_handler(call *C.char, h handle, code C.int) (function address, on handle, passed, returned C.int) {
	name := C.GoString(call)
	codes.Lock()
	if f := recorded(code); f != nil && (f.call == "" || code == C.NEMPI_UNSUPPORTED) {
		f.call = name
	}
	r := codes.routes[code]
	delete(codes.routes, code)
	codes.Unlock()
	passed, returned = code, code
	if r.first != 0 { // programs compare the result with MPI_ERR_IN_STATUS itself, as the standard lets them
		passed, returned = r.first, C.MPI_ERR_IN_STATUS
	}
	c := cmp.Or(r.on, findComm(h))
	if c == nil && running() {
		// MPI 3 has the world's handler here, and MPI 4 that of MPI_COMM_SELF. A program sets the one that it knows of.
		if c = process.self; c.handler.Load() == errorsAreFatal {
			c = process.world
		}
	}
	if c != nil {
		if e := c.handler.Load(); e != errorsAreFatal && e != errorsAbort {
			return e.function, c.handle, passed, returned
		}
	}
	class, text := describe(code)
	abort(int(class), "failed in "+name+": "+strings.TrimPrefix(text, name+": "))
	return
}

//export nempi_unsupported_code
func nempi_unsupported_code() C.int {
	return (&failure{code: C.NEMPI_UNSUPPORTED, text: "nempi does not support this function"}).record()
}

//export nempi_Comm_create_errhandler
func nempi_Comm_create_errhandler(function address, made ints) (code C.int) {
	defer catch(&code)
	if function == 0 {
		fail(C.MPI_ERR_ARG, "the function is null")
	}
	e := &errhandler{function: function}
	made.setHandle(errhandlers.hold(&e.counted, e))
	return
}

//export nempi_Comm_set_errhandler
func nempi_Comm_set_errhandler(c, handler handle) (code C.int) {
	defer catch(&code)
	promisedComm(c).handler.Store(errhandlerOf(handler))
	return
}

//export nempi_Comm_get_errhandler
func nempi_Comm_get_errhandler(c handle, handler ints) (code C.int) {
	defer catch(&code)
	e := promisedComm(c).handler.Load()
	handler.setHandle(errhandlers.hold(&e.counted, e))
	return
}

//export nempi_Errhandler_free
func nempi_Errhandler_free(handler ints) (code C.int) {
	defer catch(&code)
	errhandlers.release(&errhandlerOf(handler.handle()).counted, nil)
	handler.setHandle(C.MPI_ERRHANDLER_NULL)
	return
}
