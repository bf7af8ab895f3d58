package mpio

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/mpi"
)

// Create starts a new, empty file, which [File.Close] puts at path (MPI_File_open with
// MPI_MODE_CREATE). It is collective. Until Close, path is left as it is, and the bytes
// go to a hidden temporary file, the draft, in the same directory. If a job is killed,
// the next Create of that path removes its draft. A Create of a path that is still being
// written gives [io/fs.ErrExist].
//
// If path is a symbolic link, the file that it leads to is replaced, and the link stays.
// The new file gets the old one's permissions. An old file that the user may not write
// is not replaced.
func Create(c *mpi.Comm, path string) (*File, error) {
	return newFile(collective{c, callCreate}, path, (*File).create)
}

// Open opens a file to read (MPI_File_open with MPI_MODE_RDONLY). It is collective. All
// ranks read the same file, even if another job replaces the one at path meanwhile.
func Open(c *mpi.Comm, path string) (*File, error) {
	return newFile(collective{c, callOpen}, path, (*File).open)
}

// newFile makes the file's communicator first. Then a rank whose context ends at any step
// has broken the caller's communicator, and nobody waits for it.
func newFile(x collective, path string, setUp func(*File, collective) error) (*File, error) {
	private, err := x.Dup()
	if err != nil {
		return nil, explain(x.call.String(), path, err)
	}
	ctx, interrupt := context.WithCancel(context.Background())
	f := &File{path: path, comm: private.WithContext(ctx), interrupt: interrupt}
	if err = setUp(f, x); err == nil {
		err = x.confirm()
	}
	if err != nil { // on every rank, so there is nobody to tell
		return nil, explain(x.call.String(), path, withRemoval(err, f.release(false)))
	}
	f.core().World().Services().Add(f.core().ID(), (*service)(f))
	return f, nil
}

// create has rank 0 make the draft, and write a random mark in it. A rank that
// finds the mark by its own path has the same file.
func (f *File) create(x collective) error {
	var own error
	f.draft, own = locate(f.path)
	if err := x.agree(own); err != nil {
		return err
	}
	owner, mark := x.Rank() == 0, make([]byte, markBytes)
	if owner {
		_, _ = rand.Read(mark) // it never fails
		if own = f.draft.claim(); own == nil {
			own = f.draft.use(func(file *os.File) error { return writeFull(file, mark, 0) })
		}
	}
	if err := f.agreeOrRemove(x, own); err != nil {
		return err
	}
	if err := mpi.Bcast(x.Comm, mark, 0); err != nil {
		return err
	}
	if !owner {
		own = f.draft.join(mark)
	}
	if err := f.agreeOrRemove(x, own); err != nil {
		return err
	}
	if owner {
		own = f.draft.use(func(file *os.File) error { return file.Truncate(0) })
	}
	return f.agreeOrRemove(x, own)
}

// markBytes is long enough that no other file starts with the mark by chance.
const markBytes = 16

// agreeOrRemove is agree. If that fails it removes the draft, and no rank returns until
// the draft is gone.
func (f *File) agreeOrRemove(x collective, own error) error {
	err := x.agree(own)
	if err == nil {
		return nil
	}
	removal := f.draft.remove()
	if _, agreed := errors.AsType[*rankError](err); agreed { // else the ranks cannot meet
		removal = x.agree(removal)
	}
	return withRemoval(err, removal)
}

// withRemoval says in err's text that the draft may be left. It does not wrap removal,
// so that errors.Is still gives the same answers on every rank.
func withRemoval(err, removal error) error {
	if removal == nil {
		return err
	}
	return fmt.Errorf("%w; and its draft may be left: %s", err, removal.Error())
}

// An identity tells a file from another that has, or had, its path.
type identity struct {
	size, modified int64
	host           int    // a rank of the job
	inode          uint64 // on that host; some network file systems number files anew on each
}

// open has every rank open the file, and again if another job has replaced it meanwhile.
func (f *File) open(x collective) error {
	var last []report
	for attempt := 1; ; attempt++ {
		mine, own := f.openHere()
		all, err := x.share(report{version: mine}, own)
		if err != nil {
			return err
		}
		rank, other, differ := differentFiles(all)
		if !differ {
			f.size.Store(mine.size)
			return nil
		}
		if slices.Equal(all, last) || attempt == maxRaces {
			return errs.New(mpi.ErrArg, "ranks %d and %d find different files there, or it keeps changing; %s", other, rank, adviceOneFile)
		}
		last = all
	}
}

func (f *File) openHere() (id identity, err error) {
	if f.opened != nil {
		_ = f.opened.Close() // nothing was written
	}
	// Without O_NONBLOCK, a named pipe would wait for a writer.
	f.opened, err = os.OpenFile(f.path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return id, err
	}
	info, err := f.opened.Stat()
	if err != nil {
		return id, err
	}
	host := f.core().World().Place().Neighbours[0]
	return identity{info.Size(), info.ModTime().UnixNano(), host, info.Sys().(*syscall.Stat_t).Ino}, checkRegular(info)
}

// differentFiles returns two ranks that have opened different files, if there are any.
func differentFiles(all []report) (rank, other int, differ bool) {
	firstOn := map[int]int{}
	for rank, r := range all {
		first, known := firstOn[r.version.host]
		switch {
		case r.version.size != all[0].version.size || r.version.modified != all[0].version.modified:
			return rank, 0, true
		case !known:
			firstOn[r.version.host] = rank
		case r.version != all[first].version:
			return rank, first, true
		}
	}
	return 0, 0, false
}
