// Package tcp is the nemesis.Link between ranks of different hosts.
//
// A pair has one connection, made on first use. Goroutines dial and accept it
// (dial.go, accept.go), prove the job's secret (handshake.go), and hand over the
// bare descriptor. From then on only the rank's poller touches it, and never
// blocks: packets become frames (frame.go) in a buffer that is written at once
// or with its followers (send.go), and frames are read and delivered by Poll
// (receive.go). A goroutine watches the sockets only while the poller sleeps
// (watcher.go), and another looks for dead peers once a second (health.go).
// With a Cipher, the handshake and the frames pass through it (records.go).
//
// It is part of nempi's engine and offers programs nothing: its exports may
// change in any release.
package tcp

import (
	"context"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nempi/nempi/internal/door"
	"github.com/nempi/nempi/internal/job"
	"github.com/nempi/nempi/nemesis"
	"github.com/nempi/nempi/shmseg"
)

// A Config is what a Link needs from start-up.
type Config struct {
	// Listener passes to the link, which closes it.
	Listener *Listener

	// Secret is the same for all the job's ranks, and known to nobody else.
	Secret string

	// Cipher, if set, encrypts every connection. All the job's ranks have one, or none.
	Cipher Cipher

	// Card returns the Card of a rank's Listener. It may block, and is called
	// from any goroutine.
	Card func(rank int) (string, error)

	// Lost is told, once and on a goroutine of the link's, that a peer cannot be
	// reached. The error reads on from "rank N ". Lost must end the job.
	Lost func(error)

	// PeerLost, if set, takes the place of Lost for a loss that concerns one peer.
	// It is told once for each, must not block, and may be called by the poller. The
	// link goes on with the others.
	PeerLost func(rank int, loss error)
}

// A Link is one rank's connections. It is a nemesis.Network.
type Link struct {
	config     Config
	rank, size int
	bell       shmseg.Bell
	shared     bool // the poller also serves neighbours in shared memory

	// These belong to whichever goroutine is using the link.
	conns     map[int]*conn // by rank
	recent    *conn         // the last one looked up
	open      []*conn       // those that have a socket
	unwritten []*conn       // those that may have bytes to write
	ready     readySet
	turn      int    // the connection that is read first, so that none is starved
	buffer    []byte // what a read fills
	sealed    []byte // the same, before it is decrypted
	primed    int    // how many of open have been read at least once
	frame     frame  // the one being delivered
	epoch     uint64 // counts polls and flushes
	throttle  nemesis.Throttle
	unsynced  int // pings that have no answer yet
	emptyRuns int // polls in a row that have read nothing
	lastRead  time.Duration

	watcher watcher

	mu          sync.Mutex
	chosen      map[int]bool // ranks whose connection is decided
	finishing   map[int]int  // by rank: handshakes that the peer may already take for complete
	lost        map[int]bool // those that PeerLost has been told of
	sockets     []socket     // every established one; the first len(open) are adopted
	established atomic.Int32 // len(sockets)
	parting     atomic.Bool  // peers may hang up, and the poller judges how
	losses      chan error   // holds the first
	stopping    context.Context
	stop        context.CancelFunc
	workers     sync.WaitGroup
	stopped     sync.Once
}

// A socket is a connection whose handshake is over.
type socket struct {
	fd, rank int
	address  netip.AddrPort
	records  *records // nil without a Cipher
}

// A conn is the link's state towards one peer.
type conn struct {
	socket // fd is -1 until the handshake is over
	sender
	receiver
	broken bool // it has failed, and is no longer read
}

// New returns the link of the rank at p, which rings bell. The caller must Stop it.
func New(p *job.Place, bell shmseg.Bell, config Config) *Link {
	l := &Link{
		config: config, rank: p.Rank, size: p.Size, bell: bell, shared: len(p.Neighbours) > 1,
		conns: map[int]*conn{}, chosen: map[int]bool{}, finishing: map[int]int{}, lost: map[int]bool{}, losses: make(chan error, 1),
	}
	l.stopping, l.stop = context.WithCancel(context.Background())
	callers := door.New(maxCallers)
	for _, file := range config.Listener.files {
		l.workers.Go(func() { l.acceptAll(file, callers) })
	}
	l.workers.Go(l.monitor)
	return l
}

// Connect starts to connect to a peer, if nothing has yet, so that each of the
// two notices the other's death.
func (l *Link) Connect(to int) { l.conn(to) }

func (l *Link) conn(rank int) *conn {
	if c := l.recent; c != nil && c.rank == rank {
		return c
	}
	c := l.conns[rank]
	if c == nil {
		c = l.newConn(rank)
		l.workers.Go(func() { l.dial(rank) })
	}
	l.recent = c
	return c
}

func (l *Link) newConn(rank int) *conn {
	c := &conn{socket: socket{fd: -1, rank: rank}}
	c.limit, c.granted, c.low = minWindow, minWindow, minWindow/2
	l.conns[rank] = c
	return c
}

// handOver passes a socket from a handshake's goroutine to the poller.
func (l *Link) handOver(s socket) {
	l.mu.Lock()
	l.sockets = append(l.sockets, s)
	l.established.Add(1) // pairs with the Load in adopt
	l.mu.Unlock()
	l.bell.Ring()
}

// establishedSockets may be called by any goroutine.
func (l *Link) establishedSockets() []socket {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.sockets
}

// adopt takes the sockets that have been handed over, and reports whether there were any.
func (l *Link) adopt() bool {
	if int(l.established.Load()) == len(l.open) {
		return false
	}
	for _, s := range l.establishedSockets()[len(l.open):] {
		c := l.conns[s.rank]
		if c == nil {
			c = l.newConn(s.rank)
		}
		c.socket = s
		l.open = append(l.open, c)
		if l.throttle != 0 {
			l.grant(c)
		}
	}
	return true
}

// Sync asks every peer to confirm that it has taken delivery of all that was sent
// to it. Call it once.
func (l *Link) Sync() {
	l.parting.Store(true)
	for _, c := range l.conns {
		if c.forgotten {
			continue
		}
		l.unsynced++
		c.pinged = true
		l.signal(c, frame{kind: framePing})
	}
}

// Synced reports whether they all have.
func (l *Link) Synced() bool { return l.unsynced == 0 }

// Part tells every peer that nothing more will come. No packet may follow it.
func (l *Link) Part() {
	for _, c := range l.conns {
		l.signal(c, frame{kind: frameGoodbye})
		c.saidGoodbye = true
	}
}

// Parted reports whether every peer has said the same, and all is written. Only
// then does closing lose nothing: unread bytes would make it reset the connection.
func (l *Link) Parted() bool {
	for _, c := range l.conns {
		if c.saidGoodbye && !c.heardGoodbye && !c.forgotten {
			return false
		}
	}
	return !l.Unfinished()
}

// Forget gives up a peer that has died. What is unwritten for it is dropped, now
// and from now on, and no answer is awaited. What it had sent is still delivered.
// It touches no socket, so it may also come after Stop.
func (l *Link) Forget(rank int) {
	c := l.conns[rank]
	if c == nil {
		c = l.newConn(rank)
	}
	if c.pinged {
		c.pinged = false
		l.unsynced--
	}
	c.forgotten, c.unwritable = true, true
	c.dropUnwritten()
	l.unwritten = slices.DeleteFunc(l.unwritten, func(other *conn) bool { return other == c })
	c.listed = false
	l.emptyRuns = 0 // so that the next Poll reads
}

// Stop ends the link's goroutines, and closes its sockets. Nothing else may be
// using the link, or use it afterwards.
func (l *Link) Stop() {
	l.stopped.Do(func() {
		l.stop()
		l.config.Listener.Close()
		l.watcher.stop()
		l.workers.Wait()
		l.ready.close()
		for _, s := range l.sockets {
			_ = unix.Close(s.fd)
		}
	})
}
