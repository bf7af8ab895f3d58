package soak

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nempi/nempi/datatype"
	"github.com/nempi/nempi/mpi"
)

// maxMessages is the most in one step, and so the tags that a step may use.
const maxMessages = 256

// tag returns a tag that no other lane uses, nor any step near this one.
func (l *lane) tag(i int) int { return l.number<<24 | (l.step*maxMessages+i)%(1<<24) }

// A message is planned alike by every rank.
type message struct {
	id, from, to, tag   int
	size, block         int // block divides size
	matchFrom, matchTag int
	sendWay, recvWay    int
	waitWay             int
}

const sendWays, recvWays, waitWays, waitAllWays = 11, 14, 4, 3

// messages sends a batch between random ranks. Each rank sends in the plan's
// order on one goroutine and receives in it on another, so the earliest
// unfinished message can always move.
func (l *lane) messages() {
	c, shared, oneTag := l.c, l.oneIn(3), l.oneIn(2)
	if shared {
		c = l.world
	}
	count, limit, ranks := 1+l.rng.IntN(24), maxSize, l.rng.Perm(c.Size())
	if l.oneIn(4) { // a burst between few ranks, to fill their queues
		count, limit, ranks = maxMessages, pick(l.rng, 64, 4<<10, 20<<10), ranks[:min(2, len(ranks))]
	}
	plan := make([]message, count)
	for i := range plan {
		m := message{
			id: i, from: pick(l.rng, ranks...), to: pick(l.rng, ranks...), tag: l.tag(i), size: l.size(limit), block: 1,
			sendWay: l.rng.IntN(sendWays), recvWay: l.rng.IntN(recvWays), waitWay: l.rng.IntN(waitWays),
		}
		if block := pick(l.rng, 3, 8, 100, 4096); l.oneIn(2) && m.size >= block {
			m.size, m.block = m.size/block*block, block
		}
		if oneTag {
			m.tag = l.tag(0)
		}
		m.matchFrom, m.matchTag = m.from, m.tag
		if wild := l.rng.IntN(4); wild == 0 && !oneTag {
			m.matchFrom = mpi.AnySource
		} else if wild == 1 && !shared {
			m.matchTag = mpi.AnyTag
		}
		plan[i] = m
	}
	var wg sync.WaitGroup
	wg.Go(func() {
		var reqs []mpi.Request
		for _, m := range plan {
			if m.from == c.Rank() {
				reqs = append(reqs, l.send(c, m))
			}
		}
		check(waitAll(l.key%waitAllWays, reqs...))
	})
	var pending []func()
	for _, m := range plan {
		if m.to == c.Rank() {
			pending = append(pending, l.receive(c, m))
		}
	}
	for _, finish := range slices.Backward(pending) {
		finish()
	}
	wg.Wait()
}

func (l *lane) send(c *mpi.Comm, m message) (started mpi.Request) {
	src, count := l.outgoing(m.size, m.id), m.size/m.block
	switch m.sendWay {
	case 0:
		return mpi.Isend(c, src, m.to, m.tag)
	case 1:
		return mpi.Issend(c, src, m.to, m.tag)
	case 2:
		return ok(mpi.SendInit(c, src, m.to, m.tag)).Start()
	case 3:
		t := datatype.Must(datatype.Vector(count, m.block, m.block+1, datatype.Byte))
		return mpi.IsendView(c, mpi.Typed(placed(l, spread(src, m.block, m.block+1)), 1, t), m.to, m.tag)
	case 4:
		src = placed(l, spread(src, m.block, m.block+2))
		check(mpi.SendView(c, mpi.Strided(src, count, m.block, m.block+2), m.to, m.tag))
	case 5:
		check(mpi.Ssend(c, src, m.to, m.tag))
	case 6:
		check(mpi.Bsend(c, src, m.to, m.tag))
	case 7, 8:
		check(mpi.Give(c, allocated(c, src), m.to, m.tag))
	default:
		check(mpi.Send(c, src, m.to, m.tag))
	}
	clear(src) // the library must be done with it
	return mpi.Request{}
}

// receive starts to receive m, and returns what finishes that and checks it.
func (l *lane) receive(c *mpi.Comm, m message) (finish func()) {
	want, dst, from, tag := l.pattern(m.size, m.id), l.landing(m.size+m.id%3), m.matchFrom, m.matchTag
	envelope := func(s mpi.Status, err error) {
		check(err)
		must.Equal(mpi.Status{Source: m.from, Tag: m.tag, Count: m.size, Bytes: m.size}, s)
	}
	probed := func(s mpi.Status, err error) {
		must.Equal(m.size, mpi.CountOf[byte](s))
		s.Count = s.Bytes // a view's sender counts otherwise
		envelope(s, err)
	}
	later := func(r mpi.Request, verify func()) func() {
		return func() {
			envelope(wait(r, m.waitWay))
			verify()
		}
	}
	switch m.recvWay {
	case 0, 1:
		return later(mpi.Irecv(c, dst, from, tag), func() { landed(want, dst) })
	case 2:
		return later(ok(mpi.RecvInit(c, dst, from, tag)).Start(), func() { landed(want, dst) })
	case 3:
		got := blanks(3)
		return later(mpi.IrecvAppend(c, &got, from, tag), func() { match(append(blanks(3), want...), got) })
	case 4:
		count, stride := m.size/m.block, m.block+3
		dst = l.landing(count * stride)
		r := mpi.IrecvView(c, mpi.Strided(dst, count, m.block, stride), from, tag)
		return later(r, func() { landed(spread(want, m.block, stride), dst) })
	case 5:
		got, s, err := mpi.RecvAppend[byte](c, nil, from, tag)
		envelope(s, err)
		match(want, got)
		return func() {}
	case 6:
		claim, s, err := c.Mprobe(from, tag)
		probed(s, err)
		envelope(mpi.Mrecv(claim, dst))
	case 7:
		probed(c.Probe(from, tag))
		envelope(mpi.Recv(c, dst, from, tag))
	case 8:
		poll(func() bool {
			found, _, err := c.Iprobe(from, tag)
			return ok(found, err)
		})
		found, claim, s, err := c.Improbe(from, tag)
		must.True(found, "Improbe missed what Iprobe saw")
		probed(s, err)
		envelope(mpi.Mrecv(claim, dst))
	case 10:
		v := &views{way: m.id}
		envelope(mpi.RecvView(c, v.of(dst[:m.size]), from, tag))
		v.copyBack()
	case 12, 13:
		got, s, err := mpi.Take[byte](c, from, tag)
		envelope(s, err)
		return func() {
			match(want, got)
			check(mpi.Release(c, got))
		}
	case 9:
		if m.size > 0 {
			want = want[:(l.key+m.id)%m.size]
			dst = l.landing(len(want))
			_, err := mpi.Recv(c, dst, from, tag)
			must.ErrorIs(err, mpi.ErrTruncated)
			break
		}
		fallthrough
	default:
		envelope(mpi.Recv(c, dst, from, tag))
	}
	landed(want, dst)
	return func() {}
}

// wait finishes r in one of waitWays ways.
func wait(r mpi.Request, way int) (s mpi.Status, err error) {
	switch way {
	case 0:
		<-r.Done()
	case 1:
		_, s, err = mpi.WaitAny(context.Background(), mpi.Request{}, r)
		return s, err
	case 2:
		poll(func() (done bool) {
			done, s, err = r.Test()
			return done || err != nil
		})
		return s, err
	}
	return r.Wait()
}

// waitAll finishes the requests in one of waitAllWays ways.
func waitAll(way int, reqs ...mpi.Request) (err error) {
	switch way {
	case 0:
		poll(func() (done bool) {
			done, err = mpi.TestAll(reqs...)
			return done || err != nil
		})
		return err
	case 1:
		return mpi.WaitAllStatus(make([]mpi.Status, len(reqs)), reqs...)
	}
	return mpi.WaitAll(reqs...)
}

// poll calls done until it is true. It soon slows down, since the ranks may outnumber the cores.
func poll(done func() bool) {
	for tries := 0; !done(); tries++ {
		time.Sleep(time.Duration(min(tries/8, 20)) * 50 * time.Microsecond)
	}
}

// flood has one rank run far ahead of another, which asks for the last message
// first. Some floods are more than a rank keeps, and so throttle every lane's
// senders; not where memory is judged, as they would fill its caches at a random time.
func (l *lane) flood() {
	const size, overBound = 16 << 10, 4400
	c, from, to, count := l.all, l.rng.IntN(l.all.Size()), l.rng.IntN(l.all.Size()), 1+l.rng.IntN(48)
	if l.oneIn(8) && !l.Steady {
		count = overBound
	}
	var reqs []mpi.Request
	var wg sync.WaitGroup
	if c.Rank() == from {
		src := l.outgoing(size+count, 0)
		for i := range count {
			reqs = append(reqs, mpi.Isend(c, src[i:][:size], to, l.tag(0)))
		}
		wg.Go(func() { check(mpi.SendValue(c, count, to, l.tag(1))) })
	}
	if c.Rank() == to {
		got, _, err := mpi.RecvValue[int](c, from, l.tag(1))
		must.Equal(count, ok(got, err))
		want, dst := l.pattern(size+count, 0), l.landing(size)
		for i := range count {
			ok(mpi.Recv(c, dst, from, l.tag(0)))
			landed(want[i:][:size], dst)
		}
	}
	check(mpi.WaitAll(reqs...))
	wg.Wait()
}

// wildcards has every rank send to one, whose goroutines race for the messages.
// Each must come once, and each goroutine must see a sender's in order.
func (l *lane) wildcards() {
	c, root, each := l.c, l.rng.IntN(l.c.Size()), 1+l.rng.IntN(8)
	sizes, reqs := make([]int, c.Size()*each), []mpi.Request{}
	for id := range sizes {
		sizes[id] = l.size(maxSize / c.Size())
		if id/each == c.Rank() {
			reqs = append(reqs, mpi.Isend(c, l.outgoing(sizes[id], id), root, id%each))
		}
	}
	if c.Rank() == root {
		var taken atomic.Int64
		var wg sync.WaitGroup
		seen := make([]atomic.Bool, len(sizes))
		for range 3 {
			wg.Go(func() {
				next := make([]int, c.Size())
				for taken.Add(1) <= int64(len(sizes)) {
					got, s, err := mpi.RecvAppend[byte](c, nil, mpi.AnySource, mpi.AnyTag)
					id := s.Source*each + ok(s, err).Tag
					must.GreaterOrEqual(s.Tag, next[s.Source], "a message was overtaken")
					must.False(seen[id].Swap(true), "a message came twice")
					next[s.Source] = s.Tag + 1
					l.expect(got, sizes[id], id)
				}
			})
		}
		wg.Wait()
	}
	check(mpi.WaitAll(reqs...))
	check(c.Barrier()) // keeps the next step's messages from the wildcards
}

// neighbours returns this rank's in a ring of c's ranks, with a random stride.
func (l *lane) neighbours(c *mpi.Comm) (from, to int) {
	by := 1 + l.rng.IntN(c.Size())
	return (c.Rank() + c.Size() - by) % c.Size(), (c.Rank() + by) % c.Size()
}

// ring shifts data round the ranks several times, as a halo exchange would.
func (l *lane) ring() {
	c, n, tag := l.c, l.size(maxSize/l.c.Size()), l.tag(0)
	from, to := l.neighbours(c)
	src, dst := make([]byte, n), l.landing(n)
	send, receive := ok(mpi.SendInit(c, src, to, tag)), ok(mpi.RecvInit(c, dst, from, tag))
	for i := range 1 + l.rng.IntN(10) {
		copy(src, l.outgoing(n, c.Rank()+i*c.Size()))
		switch l.rng.IntN(5) {
		case 0:
			check(waitAll(l.rng.IntN(waitAllWays), receive.Start(), send.Start()))
		case 3:
			statuses := make([]mpi.Status, 2)
			check(mpi.WaitAllStatus(statuses, send.Start(), receive.Start()))
			must.Equal(mpi.Status{Source: from, Tag: tag, Count: n, Bytes: n}, statuses[1])
		case 1:
			copy(dst, src)
			ok(mpi.Sendrecv(c, dst, from, tag, dst, to, tag))
		case 2:
			ok(mpi.SendrecvView(c, mpi.Strided(dst, n, 1, 1), from, tag, mpi.Strided(src, 1, n, n), to, tag))
		default:
			got, _, err := mpi.SendrecvAppend(c, nil, from, tag, src, to, tag)
			must.Equal(n, copy(dst, ok(got, err)))
		}
		landed(l.pattern(n, from+i*c.Size()), dst)
	}
	check(send.Free())
	check(receive.Free())
}

// cancel races Cancel against sends leaving, and against messages arriving.
// Exactly the sends that were not cancelled must arrive.
func (l *lane) cancel() {
	c, count := l.c, 1+l.rng.IntN(64)
	from, to := l.neighbours(c)
	sizes, sends := make([]int, count), make([]mpi.Request, count)
	for i := range sends {
		sizes[i] = l.size(maxSize / 32)
		sends[i] = mpi.Isend(c, l.outgoing(sizes[i], i*c.Size()+c.Rank()), to, l.tag(1+i))
	}
	var cancelled uint64
	for i, r := range sends {
		if l.oneIn(2) && r.Cancel() {
			_, err := r.Wait()
			must.ErrorIs(err, context.Canceled)
			cancelled |= 1 << i
		}
	}
	told := []uint64{cancelled}
	ok(mpi.Sendrecv(c, told, from, l.tag(0), told, to, l.tag(0)))
	for i, n := range sizes {
		dst := l.landing(n)
		r := mpi.Irecv(c, dst, from, l.tag(1+i))
		stopped := r.Cancel()
		_, err := r.Wait()
		if stopped {
			must.ErrorIs(err, context.Canceled)
			landed(nil, dst)
		}
		if told[0]>>i&1 != 0 {
			must.True(stopped, "a cancelled send arrived")
			continue
		}
		if stopped {
			_, err = mpi.Recv(c, dst, from, l.tag(1+i))
		}
		check(err)
		landed(l.pattern(n, i*c.Size()+from), dst)
	}
	check(mpi.WaitAll(sends...))

	// This message may still be on its way.
	n := l.size(maxSize / 32)
	dst := l.landing(n)
	r := mpi.Irecv(c, dst, from, l.tag(0))
	check(mpi.Bsend(c, l.outgoing(n, c.Rank()), to, l.tag(0)))
	if r.Cancel() {
		_, err := r.Wait()
		must.ErrorIs(err, context.Canceled)
		landed(nil, dst)
		r = mpi.Irecv(c, dst, from, l.tag(0))
	}
	ok(r.Wait())
	landed(l.pattern(n, from), dst)
}
