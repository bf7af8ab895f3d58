package shmseg

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"

	"github.com/edsrzf/mmap-go"
	"golang.org/x/sys/unix"

	"github.com/nempi/nempi/internal/cloexec"
	"github.com/nempi/nempi/internal/job"
)

// A Region is zeroed memory that some ranks of a host share for a while, apart
// from the segment. Its addresses stay valid for as long as it is reachable.
type Region struct {
	mem    []byte
	file   *os.File // nil on the heap, and once sealed
	mapped bool
}

// offered stands in for the socket between ranks that are goroutines. It holds
// the memory of each heap region by its ticket, only while that is on offer.
var offered sync.Map

// NewRegion makes a region of size bytes, which is at least 1.
func NewRegion(p *job.Place, size int) (*Region, error) {
	if p.InProcess {
		return &Region{mem: alignedHeap(size)}, nil
	}
	file, err := newFile(int64(size))
	if err != nil {
		return nil, err
	}
	return mapRegion(file, size)
}

// FetchRegion returns the region of size bytes that is on offer under ticket, unless ctx ends first.
func FetchRegion(ctx context.Context, ticket string, size int) (*Region, error) {
	if mem, ok := offered.Load(ticket); ok {
		return &Region{mem: mem.([]byte)}, nil
	}
	fds, err := receive(ctx, ticket)
	if err != nil {
		return nil, fmt.Errorf("fetching shared memory: %w", err)
	}
	for _, lifeline := range fds[1:] {
		_ = unix.Close(lifeline) // the segment's are enough
	}
	return mapRegion(os.NewFile(uintptr(fds[0]), "region"), size)
}

// mapRegion closes file on failure.
func mapRegion(file *os.File, size int) (*Region, error) {
	keepSpare()
	mem, err := mapWhole(file, size)
	if err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("mapping %d bytes of shared memory: %w", size, err)
	}
	r := &Region{mem: mem, file: file, mapped: true}
	runtime.AddCleanup(r, func(m mmap.MMap) { _ = m.Unmap() }, mem)
	return r, nil
}

// Bytes returns the memory, which starts on a page.
func (r *Region) Bytes() []byte { return r.mem }

// Offer hands the region to every rank that shows the ticket, until withdraw is
// called. Unlike Serve it counts no callers, since one may fail without calling.
func (r *Region) Offer() (ticket string, withdraw func(), err error) {
	if !r.mapped {
		key := rand.Text()
		offered.Store(key, r.mem)
		return key, func() { offered.Delete(key) }, nil
	}
	o, err := (&Segment{file: r.file}).Offer()
	if err != nil {
		return "", nil, err
	}
	if err := unix.SetNonblock(o.listener, true); err != nil {
		o.Close()
		return "", nil, os.NewSyscallError("fcntl", err)
	}
	listener := os.NewFile(uintptr(o.listener), "offer")
	var serving sync.WaitGroup
	ctx, cancel := context.WithCancel(context.Background())
	serving.Go(func() {
		// Whatever ends this, the close makes the ranks that still wait fail.
		defer func() { _ = listener.Close() }()
		defer removeSocket(socketPath(o.name)) // or later callers would take the refusal for a full backlog
		if raw, err := listener.SyscallConn(); err == nil {
			_ = raw.Read(func(uintptr) bool { return !errors.Is(o.serveWaiting(ctx), unix.EAGAIN) })
		}
	})
	return o.Ticket(), func() {
		cancel() // a caller may have been stopped before it said the secret
		_ = listener.Close()
		serving.Wait()
	}, nil
}

// serveWaiting serves callers until a nonblocking listener gives an error.
func (o *Offer) serveWaiting(ctx context.Context) error {
	for {
		switch conn, _, err := cloexec.Accept(o.listener); {
		case err == nil:
			if o.serve(ctx, conn) {
				_ = o.last.Close() // a region needs no lifeline
				o.last = nil
			}
		case !errors.Is(err, unix.EINTR) && !errors.Is(err, unix.ECONNABORTED):
			return err
		}
	}
}

// commitStep bounds the work that a signal can make Commit repeat.
const commitStep = 1 << 20

// Commit gives n bytes their pages now, so that a shortage is an error and not
// a later SIGBUS. Nobody may have written to them. It comes before Seal.
func (r *Region) Commit(ctx context.Context, at, n int) (err error) {
	for end := at + n; r.mapped && at < end && err == nil; at += commitStep {
		err = cmp.Or(commitInSteps(r.file, at, min(commitStep, end-at)), ctx.Err())
	}
	return err
}

func commitInSteps(file *os.File, at, n int) error {
	for end := at + n; at < end; at += commitStep {
		if err := uninterrupted(func() error { return commit(file, at, min(commitStep, end-at)) }); err != nil {
			return fmt.Errorf("reserving %d bytes of shared memory: %w", n, err)
		}
	}
	return nil
}

// Seal closes the region's descriptor, once any offer has been withdrawn.
func (r *Region) Seal() {
	if r.file != nil {
		_ = r.file.Close() // the mapping holds the data, so none can be lost
		r.file = nil
	}
}

// Release gives up this rank's hold on the memory. A goroutine that still
// touches a mapped region finds private zeros there.
func (r *Region) Release() error {
	r.Seal()
	mem := r.mem
	r.mem = nil
	if !r.mapped || mem == nil {
		return nil
	}
	return os.NewSyscallError("mmap", blank(mem))
}
