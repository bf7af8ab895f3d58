package soak

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/nempi/nempi/mpi"
)

// soon returns c with a context that ends at a random moment, from at once to
// long after most calls have. The caller must call stop.
func soon(c *mpi.Comm) (bound *mpi.Comm, stop func()) {
	ctx, stop := context.WithTimeout(context.Background(), rand.N(10*time.Microsecond<<rand.N(12)))
	return c.WithContext(ctx), stop
}

func timedOut(err error) bool { return errors.Is(err, context.DeadlineExceeded) }

// contexts ends messages, or collectives, at random moments.
func (l *lane) contexts() {
	if l.oneIn(3) {
		l.hurriedCollectives()
	} else {
		l.hurriedMessages()
	}
}

// hurriedMessages has each message arrive whole and once, or not at all; and arrive if its send succeeded.
func (l *lane) hurriedMessages() {
	c, count := l.c, 1+l.rng.IntN(16)
	from, to := l.neighbours(c)
	sizes, ways := make([]int, count), make([]int, count)
	for i := range sizes {
		sizes[i], ways[i] = l.size(maxSize/4), l.rng.Int()
	}
	sent := []uint64{0}
	var wg sync.WaitGroup
	wg.Go(func() {
		for i, n := range sizes {
			if l.hurriedSend(l.outgoing(n, i*c.Size()+c.Rank()), to, l.tag(1+i), ways[i]) {
				sent[0] |= 1 << i
			}
		}
	})
	landings, outcomes := make([][]byte, count), make([]error, count)
	for i, n := range sizes {
		landings[i] = l.landing(n)
		bound, stop := soon(c)
		if ways[i]>>8&1 == 0 {
			_, outcomes[i] = mpi.Recv(bound, landings[i], from, l.tag(1+i))
		} else {
			_, outcomes[i] = wait(mpi.Irecv(bound, landings[i], from, l.tag(1+i)), ways[i]>>9%waitWays)
		}
		stop()
	}
	wg.Wait()
	ok(mpi.Sendrecv(c, sent, from, l.tag(0), sent, to, l.tag(0)))

	// Every envelope has now come, so a receive that can be cancelled has no message.
	for i, dst := range landings {
		err := outcomes[i]
		if timedOut(err) {
			landed(nil, dst)
			r := mpi.Irecv(c, dst, from, l.tag(1+i))
			r.Cancel()
			_, err = r.Wait()
		}
		if err == nil {
			landed(l.pattern(len(dst), i*c.Size()+from), dst)
		} else {
			must.Zero(sent[0]>>i&1, "a message was lost: %v", err)
			must.True(errors.Is(err, mpi.ErrAborted) || errors.Is(err, context.Canceled), "%v", err)
		}
		again, _, err := c.Iprobe(from, l.tag(1+i))
		must.False(ok(again, err), "a message came twice")
	}
}

// hurriedSend reports whether the send succeeded. Either way it then spoils src.
func (l *lane) hurriedSend(src []byte, to, tag, way int) bool {
	c, stop := soon(l.c)
	defer stop()
	var err error
	switch way % 4 {
	case 0:
		err = mpi.Send(c, src, to, tag)
	case 1:
		err = mpi.Ssend(c, src, to, tag)
	case 2:
		_, err = wait(mpi.Isend(c, src, to, tag), way>>4%waitWays)
	default:
		block := allocated(l.c, src)
		if err = mpi.Give(c, block, to, tag); err != nil {
			check(mpi.Release(l.c, block))
		}
	}
	clear(src)
	must.True(err == nil || timedOut(err), "%v", err)
	return err == nil
}

// hurriedCollectives has each give the right result or an error, on a communicator of their own.
func (l *lane) hurriedCollectives() {
	kept, own := l.c, ok(l.c.Dup())
	var stop func()
	l.c, stop = soon(own)
	failed := false
	for range 1 + l.rng.IntN(6) {
		l.key += 1 << 10
		op, err := l.collective(), error(nil)
		if way := l.rng.IntN(2 * waitWays); way < waitWays {
			_, err = wait(op.start(), way)
		} else {
			err = op.block()
		}
		if err == nil {
			must.False(failed, "a collective succeeded on a broken communicator")
			op.verify()
		} else {
			must.True(timedOut(err) || errors.Is(err, mpi.ErrAborted), "%v", err)
			failed = true
		}
	}
	stop()
	check(own.Free())
	l.c = kept
}
