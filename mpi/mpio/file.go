package mpio

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/coll"
	"github.com/nempi/nempi/mpi/internal/core"
)

// A File is one rank's handle on a file that all the ranks of a communicator have open
// (MPI_File). Its calls do not count among that communicator's collectives, and do not
// end with its context.
type File struct {
	path      string
	comm      *mpi.Comm          // private
	interrupt context.CancelFunc // ends comm's calls, for Discard
	size      atomic.Int64

	// One of these is set.
	opened *os.File
	draft  *draft

	turn        sync.Mutex // held through a collective call; taken before life
	failedWrite error      // the first; guarded by turn

	life   sync.RWMutex // ReadAt shares it
	closed bool         // written under both locks
}

var (
	errNoFile = errs.New(mpi.ErrArg, "the file is nil, or was not made by Create or Open")
	errClosed = errs.New(errors.Join(mpi.ErrClosed, fs.ErrClosed), "it has been closed or discarded")
)

func (f *File) exists() bool { return f != nil && f.comm != nil }

func (f *File) core() *core.Comm { return (*core.Comm)(f.comm) }

// Size returns the file's length in bytes (MPI_File_get_size): as it was at Open, or up
// to the last byte that any rank has written since Create. It is not collective.
func (f *File) Size() int64 {
	if f == nil {
		return 0
	}
	return f.size.Load()
}

// do runs this rank's part in a collective call, after those that other goroutines have begun.
func (f *File) do(c call, body func(collective) error) error {
	if !f.exists() {
		return fmt.Errorf("mpio: %v: %w", c, errNoFile)
	}
	f.turn.Lock()
	defer f.turn.Unlock()
	if f.closed {
		return explain(c.String(), f.path, errClosed)
	}
	err := body(collective{f.comm, c})
	if errors.Is(err, context.Canceled) { // only Discard and Finalize end the context
		err = errClosed
	} else if errors.Is(err, mpi.ErrAborted) {
		err = fmt.Errorf("another rank has discarded it, or has failed: %w", err)
	}
	return explain(c.String(), f.path, err)
}

// use calls do with a descriptor of the file.
func (f *File) use(do func(*os.File) error) error {
	if f.draft != nil {
		return f.draft.use(do)
	}
	return do(f.opened)
}

// Close ends the use of the file (MPI_File_sync and MPI_File_close). It is collective.
// It syncs a created file to the disk, puts it at its path, and syncs its directory. If
// any write has failed, it discards the file instead, and returns that write's error.
func (f *File) Close() error {
	return f.do(callClose, func(x collective) error {
		var err error
		if f.draft == nil {
			err = x.agree(nil)
		} else {
			err = f.finish(x)
		}
		// What was written has been synced or given up, so this can lose nothing.
		_ = f.release(err != nil)
		return err
	})
}

// finish commits the draft, if all ranks have come to Close with all their bytes on the disk.
func (f *File) finish(x collective) error {
	own := f.failedWrite
	if own == nil {
		own = f.draft.file.Sync()
	}
	err := f.agreeOrRemove(x, own)
	if f.failedWrite != nil {
		return fmt.Errorf("the file is discarded, because a write failed: %w", f.failedWrite)
	} else if err != nil {
		return err
	}
	// A rename cannot be taken back, so once all ranks are past this, no Discard ends the call.
	if err := x.confirm(); err != nil {
		return err
	}
	x.Comm = (*mpi.Comm)(f.core().Unbound())
	if f.draft.owned {
		own = f.draft.commit()
	}
	return f.agreeOrRemove(x, own)
}

// Discard closes the file without saving it, and leaves its path as it was
// (MPI_File_close with MPI_MODE_DELETE_ON_CLOSE is the nearest). It is the call to
// defer: after Close it does nothing. It is not collective, and waits for no other rank.
// The other ranks' collective calls on the file, Close among them, then give
// [mpi.ErrAborted].
//
// It also ends a call on f that another goroutine is in. But if a Close has begun to put
// the file at its path, Discard waits for that to finish.
func (f *File) Discard() error {
	if !f.exists() {
		return nil
	}
	return explain("Discard", f.path, f.abandon(true))
}

// abandon ends a collective call that another goroutine is in, and releases the file.
func (f *File) abandon(breakOthers bool) error {
	f.interrupt()
	f.turn.Lock()
	defer f.turn.Unlock()
	if f.closed {
		return nil
	}
	return f.release(breakOthers)
}

// release closes the file and frees its communicator. With breakOthers, the other ranks'
// later calls fail. The caller holds f.turn.
func (f *File) release(breakOthers bool) (err error) {
	f.life.Lock()
	defer f.life.Unlock()
	f.closed = true
	if f.draft != nil {
		err = f.draft.close()
	} else if f.opened != nil {
		err = f.opened.Close()
	}
	if breakOthers {
		coll.Break(f.core())
	}
	f.interrupt()
	f.core().World().Services().Remove(f.core().ID())
	_ = f.comm.Free() // it fails only once the job has ended
	return err
}

// service is a File as Finalize sees it, so that one left open leaves no draft.
type service File

// OnFinalize implements core.Service. It breaks nothing for the other ranks, which learn
// by themselves that this one is in Finalize.
func (s *service) OnFinalize() { _ = (*File)(s).abandon(false) }

// RunsHandlers implements core.Service.
func (*service) RunsHandlers() bool { return false }

// explain names the call and the path in an error. It keeps nil.
func explain(call, path string, cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("mpio: %s %q: %w", call, path, cause)
}
