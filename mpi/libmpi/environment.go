//go:build libmpi

package libmpi

// The start and the end of a rank, and memory.

// #include <stdio.h>
// #include "backend.h"
import "C"

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/core"
)

const (
	// leastProcs is the least GOMAXPROCS of a program whose threads may all call. A thread
	// keeps its P for a while after it has returned to C, and one that finds none free would wait for that.
	leastProcs = 16

	// flushTime bounds the flushing of C's files before an abort: another thread may have one locked.
	flushTime = time.Second
)

// process is written once, before the phase says that it is running.
var process struct {
	sync.Mutex  // held while it starts
	world, self *comm
	adopted     bool // Go code has joined the job, and will leave it
	threadLevel int
	mainThread  int
}

func running() bool { return load(&C.nempi_backend_known.phase) == C.NEMPI_RUNNING }

//export nempi_Init
func nempi_Init(required C.int, provided ints) (code C.int) {
	defer catch(&code)
	provided.need()
	process.Lock()
	defer process.Unlock()
	if process.world != nil {
		fail(C.MPI_ERR_OTHER, "MPI has been initialized already")
	}
	copyEnvironment()
	world, err := mpi.Init()
	if failed := (*core.StartError)(nil); errors.As(err, &failed) {
		flush()
		failed.Abort()
	} else if err != nil {
		fail(C.MPI_ERR_OTHER, "Go code has joined the job; it must call libmpi.Handle, and C code must then not call MPI_Init")
	}
	w, level := (*core.Comm)(world).World(), min(max(int(required), C.MPI_THREAD_SINGLE), C.MPI_THREAD_MULTIPLE)
	(*core.Comm)(world).PointToPoint().Engine().Held().Loop().ServeForeignThreads()
	if level >= C.MPI_THREAD_SERIALIZED && os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), leastProcs))
	}
	start(w, level)
	provided.put(level)
	return
}

// adopt starts the library in a job that Go code has joined, unless it has started.
func adopt(w *core.World) {
	process.Lock()
	defer process.Unlock()
	if process.world == nil {
		process.adopted = true
		start(w, C.MPI_THREAD_MULTIPLE)
	}
}

func start(w *core.World, threadLevel int) {
	C.nempi_use_signal_stacks()
	if threadLevel == C.MPI_THREAD_MULTIPLE {
		w.Observer().AllowUnseenThreads()
	}
	world := (*mpi.Comm)(w.Comm())
	self, _ := world.Subset([]int{world.Rank()}, 0) // it fails only after Finalize, and calls on it then say so
	process.world, process.self = predefinedComm(world, C.MPI_COMM_WORLD, "MPI_COMM_WORLD"), predefinedComm(self, C.MPI_COMM_SELF, "MPI_COMM_SELF")
	process.threadLevel, process.mainThread = threadLevel, syscall.Gettid()
	environmentInfo.set("maxprocs", fmt.Sprint(world.Size()))
	publish(&C.nempi_backend_known.phase, C.NEMPI_RUNNING)
}

// copyEnvironment shows Go what C has changed since the runtime took its copy.
func copyEnvironment() {
	current := map[string]string{}
	for i := C.int(0); C.nempi_environment(i) != nil; i++ {
		name, value, _ := strings.Cut(C.GoString(C.nempi_environment(i)), "=")
		current[name] = value
	}
	// These refuse only names that no setting has.
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if _, kept := current[name]; !kept {
			_ = os.Unsetenv(name)
		}
	}
	for name, value := range current {
		if old, known := os.LookupEnv(name); !known || old != value {
			_ = os.Setenv(name, value)
		}
	}
}

//export nempi_Finalize
func nempi_Finalize() (code C.int) {
	defer catch(&code)
	process.self.attributes.clear(C.MPI_COMM_SELF)
	process.world.attributes.clear(C.MPI_COMM_WORLD)
	if !process.adopted {
		C.fflush(C.stdout) // should another rank fail meanwhile, this one is killed
		check(mpi.Finalize())
	}
	publish(&C.nempi_backend_known.phase, C.NEMPI_FINALIZED)
	return
}

// Go code may have called Finalize.
//
//export nempi_Finalized
func nempi_Finalized(flag ints) (code C.int) {
	defer catch(&code)
	flag.putFlag(process.adopted && process.world.core().Err() != nil)
	return
}

//export nempi_Abort
func nempi_Abort(status C.int) C.int {
	abort(int(status), fmt.Sprintf("called MPI_Abort(%d)", status))
	return C.MPI_ERR_INTERN
}

// abort ends the job, or this process if it is in none.
func abort(status int, reason string) {
	flush()
	if running() {
		process.world.core().World().Abort(status, reason)
	}
	fmt.Fprintln(os.Stderr, "nempi: this process", reason)
	os.Exit(1)
}

func flush() {
	C.fflush(C.stdout)
	flushed := make(chan struct{})
	go func() {
		C.fflush(nil)
		close(flushed)
	}()
	select {
	case <-flushed:
	case <-time.After(flushTime):
	}
}

//export nempi_Query_thread
func nempi_Query_thread(provided, isMain ints) (code C.int) {
	defer catch(&code)
	provided.put(process.threadLevel)
	isMain.putFlag(isMain.given() && syscall.Gettid() == process.mainThread)
	return
}

//export nempi_Get_processor_name
func nempi_Get_processor_name(dst *C.char, length ints) (code C.int) {
	defer catch(&code)
	name, err := os.Hostname()
	check(err)
	length.put(putText(dst, C.MPI_MAX_PROCESSOR_NAME, name))
	return
}

//export nempi_Alloc_mem
func nempi_Alloc_mem(size C.MPI_Aint, hints handle, pointer ints) (code C.int) {
	defer catch(&code)
	pointer.need()
	hintsOf(hints)
	if size < 0 {
		fail(C.MPI_ERR_ARG, "the size %d is negative", size)
	}
	mem, err := mpi.Alloc[byte](process.world.Comm, max(int(size), 1))
	if err != nil {
		fail(C.MPI_ERR_NO_MEM, "%s", failureOf(err).text)
	}
	pointer.put(int(addressOf(mem)))
	return
}

//export nempi_Free_mem
func nempi_Free_mem(at address) (code C.int) {
	defer catch(&code)
	if at != 0 && mpi.Release(process.world.Comm, memory(at, 1)) != nil {
		fail(C.MPI_ERR_BASE, "%#x is not from MPI_Alloc_mem, or has been freed", at)
	}
	return
}
