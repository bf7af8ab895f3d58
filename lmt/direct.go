package lmt

import (
	"crypto/rand"
	"errors"
	"math/bits"
	"os"
	"runtime"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/internal/layout"
)

const (
	// maxDirect bounds the direct copies into one rank at a time. Further
	// messages take the pipeline.
	maxDirect = 16

	// maxPiece bounds one system call, which runs under the rank's lock, and
	// lets an idle side take over from a busy one.
	maxPiece = 1 << 20

	// Senders share revokeCounts counters of revoked sends, as one for each would not fit. A
	// sender that stops in mid-revoke spoils direct copies only for those that share its counter.
	revokeCounts = 64

	// lead is about what the receiver copies before the CTS reaches the sender.
	lead = 4 << 10

	nonceBytes = 16
	pageBytes  = 4096
)

// A Copier moves bytes between this process and another. It moves them all, or
// returns an error.
type Copier interface {
	Read(pid int, dst []byte, remote uint64) error
	Write(pid int, remote uint64, src []byte) error
}

// A directState is where a rank says how to reach its memory, and where direct copies
// into it are shared out.
//
//	0    pid, then the address and value of its nonce; written once, before any packet
//	32   withdrawn   set once, by the rank, before it takes back memory that an RTS has named
//	128  claims, 128 bytes apart
//	2176 revoked     how many sends to this rank have been taken back, by their senders' local rank modulo revokeCounts
type directState struct {
	pid       int64
	address   uint64
	nonce     [nonceBytes]byte
	withdrawn atomic.Bool
	_         [hw.Apart - 20 - nonceBytes]byte
	claims    [maxDirect]struct {
		atomic.Uint64
		_ [hw.Apart - 8]byte
	}
	revoked [revokeCounts]atomic.Uint32
}

// A claim word shares out the pieces of one message. From the top:
//
//	32 bits  ticket       keeps a late sender out of the word's next message
//	15 bits  front        the receiver claims this piece, and raises it
//	15 bits  back         the sender lowers it, and claims that piece
//	 1 bit   failed       nothing more may be claimed
//	 1 bit   pushing      the sender has claimed a piece and not finished it
//
// The receiver alone starts and ends a copy, and never while pushing is
// set: a late write would land in memory that the program has taken back.
type claim uint64

const (
	pushing claim = 1 << iota
	failed

	backShift, frontShift, ticketShift = 2, 17, 32
	maxPieces                          = 1<<15 - 1
)

func (c claim) back() int      { return int(c >> backShift & maxPieces) }
func (c claim) front() int     { return int(c >> frontShift & maxPieces) }
func (c claim) ticket() Ticket { return Ticket(c >> ticketShift) }
func (c claim) open() bool     { return c&failed == 0 && c.front() < c.back() }

// reach is what this rank knows of its access to a neighbour's memory.
type reach uint8

const (
	untried reach = iota
	reachable
	unreachable
)

// introduce publishes the pid, and for a copier a nonce. The nonce itself lies in private
// memory: the segment may have the same address in every rank.
func (m *Mover) introduce() {
	d := &m.states[m.local]
	d.pid = int64(os.Getpid())
	if m.copier != nil {
		m.nonce = new([nonceBytes]byte)
		_, _ = rand.Read(m.nonce[:]) // it never fails
		d.address, d.nonce = Address(m.nonce[:]), *m.nonce
	}
}

// Withdraw makes every direct copy out of this rank fail from now on. Call it
// before giving up on sends: a receiver may be reading their memory, or start to.
func (m *Mover) Withdraw() { m.states[m.local].withdrawn.Store(true) } // pairs with the Load in End

// Revoke comes before this rank takes back a send to the neighbour, which may be
// reading its memory. Until the neighbour has called HeardRevoke, End finds no direct copy from this rank whole.
func (n *Neighbour) Revoke() { n.state.revoked[n.mover.local%revokeCounts].Add(1) } // pairs with the Load in End

// HeardRevoke says that the caller has ended its part in a send that the neighbour has taken back.
func (n *Neighbour) HeardRevoke() { n.mover.heard[n.index%revokeCounts]++ }

// Reachable reports whether direct copy works with the neighbour. The first
// call reads its nonce, since across pid namespaces its pid may name another
// process. The neighbour must already have sent a packet.
func (n *Neighbour) Reachable() bool {
	if n.reach == untried {
		n.reach = unreachable
		var nonce [nonceBytes]byte
		if c := n.mover.copier; c != nil && n.state.address != 0 &&
			c.Read(int(n.state.pid), nonce[:], n.state.address) == nil && nonce == n.state.nonce {
			n.reach = reachable
		}
	}
	return n.reach == reachable
}

// A Remote is a neighbour's memory. It is safe from any goroutine.
type Remote struct {
	copier Copier
	pid    int
}

// Remote returns that of a neighbour which is Reachable.
func (n *Neighbour) Remote() Remote { return Remote{n.mover.copier, int(n.state.pid)} }

// Read fills dst from an Address of the neighbour's.
func (r Remote) Read(dst []byte, address uint64) error { return r.copier.Read(r.pid, dst, address) }

// Write copies src to an Address of the neighbour's.
func (r Remote) Write(address uint64, src []byte) error { return r.copier.Write(r.pid, address, src) }

// A Ticket tells the sender which claim word shares out its message: the
// word's index, plus maxDirect for each message that it has served.
type Ticket uint32

// A DirectCopy is one side of one direct copy. The memory of both sides must be on
// the heap, and stay alive until the receiver's side has ended.
type DirectCopy struct {
	with   *Neighbour
	word   *atomic.Uint64
	ticket Ticket
	size   int

	// Through the kernel:
	mem    []byte
	remote uint64

	// Shared:
	own    *layout.Buffer
	mapped layout.Buffer // the other side's; empty if this one cannot get at it
}

// pieceSize gives each side about half of a message, up to maxPiece.
func pieceSize(size int) int {
	piece := max(min((size+1)/2+lead, maxPiece), size/maxPieces+1)
	return (piece + pageBytes - 1) &^ (pageBytes - 1)
}

// StartPull begins the receiver's side of a copy into dst, which is not
// empty, if a claim word is free. The neighbour must be Reachable.
func (n *Neighbour) StartPull(dst []byte, remote uint64) (DirectCopy, bool) {
	d, started := n.start(len(dst))
	d.mem, d.remote = dst, remote
	return d, started
}

func (n *Neighbour) start(size int) (DirectCopy, bool) {
	m := n.mover
	index := bits.TrailingZeros32(^m.busy)
	if index >= maxDirect {
		return DirectCopy{}, false
	}
	m.busy |= 1 << index
	word := &m.states[m.local].claims[index].Uint64
	ticket := (claim(word.Load()).ticket()/maxDirect+1)*maxDirect + Ticket(index)
	piece := pieceSize(size)
	word.Store(uint64(ticket)<<ticketShift | uint64((size+piece-1)/piece)<<backShift)
	return DirectCopy{with: n, word: word, ticket: ticket, size: size}, true
}

// Ticket returns what the sender needs for StartPush.
func (d *DirectCopy) Ticket() Ticket { return d.ticket }

// StartPush begins the sender's side of a copy out of src.
func (n *Neighbour) StartPush(src []byte, remote uint64, ticket Ticket) DirectCopy {
	d := n.join(len(src), ticket)
	d.mem, d.remote = src, remote
	return d
}

func (n *Neighbour) join(size int, ticket Ticket) DirectCopy {
	d := DirectCopy{with: n, word: &n.state.claims[ticket%maxDirect].Uint64, ticket: ticket, size: size}
	d.prefetch() // or its line would come twice: to be loaded, and to be swapped
	return d
}

func (d *DirectCopy) prefetch() { hw.PrefetchWrite(&layout.BytesOf(d.word)[0]) }

// piece returns where in the message a piece starts, and its length.
func (d *DirectCopy) piece(index int) (at, n int) {
	size := pieceSize(d.size)
	return index * size, min(size, d.size-index*size)
}

// read copies a piece from the sender, and reports whether it could.
func (d *DirectCopy) read(index int) bool {
	at, n := d.piece(index)
	if d.own == nil {
		return d.with.Remote().Read(d.mem[at:][:n], d.remote+uint64(at)) == nil
	}
	d.copy(d.own, &d.mapped, at, n)
	return true
}

// write copies a piece to the receiver, and reports whether it could.
func (d *DirectCopy) write(index int) bool {
	at, n := d.piece(index)
	if d.own == nil {
		return d.with.Reachable() && d.with.Remote().Write(d.remote+uint64(at), d.mem[at:][:n]) == nil
	}
	if d.mapped.Size() > 0 {
		d.copy(&d.mapped, d.own, at, n)
	}
	return d.mapped.Size() > 0
}

// Pull copies one piece, if one is left, and reports whether it did anything.
func (d *DirectCopy) Pull() bool {
	for {
		c := claim(d.word.Load())
		if !c.open() || d.own != nil && d.mapped.Size() == 0 {
			return false
		}
		if d.word.CompareAndSwap(uint64(c), uint64(c+1<<frontShift)) {
			if !d.read(c.front()) {
				d.Abandon()
			}
			return true
		}
	}
}

// Drop ends the receiver's side of a copy that the sender will never take part in.
func (d *DirectCopy) Drop() { d.with.mover.busy &^= 1 << (d.ticket % maxDirect) }

// Abandon makes the copy fail. The receiver must still wait for End.
func (d *DirectCopy) Abandon() { d.word.Or(uint64(failed)) }

// End closes the receiver's side if no piece is left or in progress. If the
// copy is not whole, the message must be sent again, another way; and if it has
// failed, the neighbour is no longer Reachable, or Mappable. If the copy has not
// ended, the sender rings the bell after its piece, so the caller may sleep.
func (d *DirectCopy) End() (ended, whole bool) {
	c := claim(d.word.Load()) // pairs with the And in Push
	if c.open() || c&pushing != 0 {
		return false, false
	}
	m, count := d.with.mover, d.with.index%revokeCounts
	m.fence.Add(0) // orders the pieces' reads before the loads below, as those alone would not on arm64
	d.prefetch()   // for the word's next message
	if d.with.state.withdrawn.Load() {
		c |= failed
	}
	d.Drop()
	if c&failed != 0 && d.own == nil {
		d.with.reach = unreachable
	} else if c&failed != 0 {
		d.with.unmappable = true
	}
	return true, c&failed == 0 && m.states[m.local].revoked[count].Load() == m.heard[count]
}

// Cancel makes the copy fail, and returns once the sender can no longer write to
// the receiver's memory. Unlike the rest of this package, it may block.
func (d *DirectCopy) Cancel() {
	d.Abandon()
	for ended, _ := d.End(); !ended && alive(int(d.with.state.pid)); ended, _ = d.End() {
		runtime.Gosched()
	}
}

func alive(pid int) bool { return !errors.Is(unix.Kill(pid, 0), unix.ESRCH) && !zombie(pid) }

// Push copies one piece, and returns false if none is left. The sender's
// memory stays in use until the receiver says that it has ended.
func (d *DirectCopy) Push() bool {
	for {
		c := claim(d.word.Load())
		if c.ticket() != d.ticket || !c.open() {
			return false
		}
		if !d.word.CompareAndSwap(uint64(c), uint64(c-1<<backShift|pushing)) {
			continue
		}
		if !d.write(c.back() - 1) {
			d.Abandon()
		}
		d.word.And(^uint64(pushing))
		d.with.bell.Ring()
		return true
	}
}
