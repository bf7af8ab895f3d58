package join

import (
	"encoding/gob"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/nempi/nempi/internal/hostfile"
)

// A Message is what one node tells another. It travels as a gob, which unlike JSON
// keeps every byte of an argument or a PMI value.
type Message interface {
	// fits reports whether a node may send this in a running job. Its receiver
	// can then use any rank in it as an index.
	fits(job *Job, from int) bool
}

// These are the messages of the first two stages.
type (
	hello struct {
		Protocol int
		Node     Node
	}
	// A ping asks for a pong, with the other's time. A clock is what node 0 makes of those.
	ping  struct{}
	pong  struct{ UnixNano int64 }
	clock struct{ Ahead time.Duration }
	// A giveUp says that a caller's timeout has ended. Node 0 knows who is missing.
	giveUp struct {
		After time.Duration
		Ready bool // it has been welcomed, and waits for the start
	}
	welcome struct{ Job Job }
	// A ready goes to node 0, and comes back from there once all have sent theirs.
	ready struct{}
	// A refusal takes the place of any of these, and is the last.
	refusal struct{ Cause Cause }
)

func (hello) fits(*Job, int) bool   { return false }
func (ping) fits(*Job, int) bool    { return false }
func (pong) fits(*Job, int) bool    { return false }
func (clock) fits(*Job, int) bool   { return false }
func (welcome) fits(*Job, int) bool { return false }
func (ready) fits(*Job, int) bool   { return false }

// A node that has said ready may still time out or get a signal, so these two can come late.
func (giveUp) fits(_ *Job, from int) bool { return from != 0 }
func (r refusal) fits(*Job, int) bool     { return r.Cause.fits() }

func (c *Cause) fits() bool { return c.Status >= 1 && c.Status <= 255 }

// An Event is a message that says nothing but that it has happened.
type Event uint8

// The events. Any node may send them.
const (
	Waiting       Event = iota + 1 // some rank waits in a barrier
	BreakBarriers                  // some rank will never be started
	Abandon                        // the job has failed, and its ranks get no time
	Terminate                      // the job has timed out
	Kill                           // a second signal has come
	RanksOver                      // the sender's ranks have ended; from node 0, all have
)

func (e Event) fits(*Job, int) bool { return e >= Waiting && e <= RanksOver }

// Keys are what a node's ranks have put, once all of them are in a barrier. From node 0
// they are what the job's have, and end the barrier.
type Keys struct{ Values map[string]string }

func (Keys) fits(*Job, int) bool { return true }

// A Verdict is the first cause of failure that its sender knows. Node 0's is the job's.
type Verdict struct {
	Cause Cause
	Rank  int // to blame, or NoRank
	Basis int // the launcher's word for what may overturn it
}

// NoRank is the Rank of a Verdict that blames none.
const NoRank = -1

func (v Verdict) fits(job *Job, _ int) bool {
	return v.Cause.fits() && (v.Rank == NoRank || job.has(v.Rank))
}

// A Signal has come to some node, and is for the ranks of all.
type Signal struct {
	Number syscall.Signal
	Ends   bool // it asks the job to end; only node 0 sends others
}

func (s Signal) fits(_ *Job, from int) bool {
	const highest = 64 // Linux's SIGRTMAX
	return s.Number >= 1 && s.Number <= highest && (s.Ends || from == 0)
}

// Failed says, under -grace, that the job is to end, and which ranks its survivors must do without.
type Failed struct{ Ranks []int }

func (f Failed) fits(job *Job, _ int) bool {
	return job.Grace.Given && !slices.ContainsFunc(f.Ranks, func(rank int) bool { return !job.has(rank) })
}

// Severed says, under -grace, that Rank has lost its connection to Peer.
type Severed struct {
	Rank, Peer int
	Reason     string
}

func (s Severed) fits(job *Job, _ int) bool {
	return job.Grace.Given && job.has(s.Rank) && job.has(s.Peer)
}

// An AskReports asks what the ranks wait for. A Note or an Absent answers for each.
type AskReports struct{ Round int }

func (AskReports) fits(_ *Job, from int) bool { return from == 0 }

// Absent says why a rank cannot answer an AskReports.
type Absent struct {
	Round, Rank int
	Why         string
}

func (a Absent) fits(job *Job, from int) bool { return job.runsOn(a.Rank, from) && from != 0 }

// A Note is a rank's PMI note, on its way to node 0.
type Note struct {
	Rank  int
	Topic string
	Data  []byte
}

func (n Note) fits(job *Job, from int) bool { return job.runsOn(n.Rank, from) && from != 0 }

// Done is a node's last message to node 0: it has written its ranks' output.
type Done struct {
	Clean     bool     // its ranks have all exited with 0, and nothing else has gone wrong there
	LastWords []string // of the rank to blame, if that ran there
}

func (Done) fits(_ *Job, from int) bool { return from != 0 }

// A Result is node 0's last message. Its Status is 0 for a job that has succeeded.
type Result struct{ Cause Cause }

func (r Result) fits(_ *Job, from int) bool {
	return from == 0 && (r.Cause == Cause{} || r.Cause.fits())
}

// Lost is not sent. It stands for the end of a node's messages.
type Lost struct{ Cause Cause }

func (Lost) fits(*Job, int) bool { return false }

func (j *Job) has(rank int) bool { return rank >= 0 && rank < len(j.NodeOf) }

func (j *Job) runsOn(rank, node int) bool { return j.has(rank) && j.NodeOf[rank] == node }

// fits reports whether a welcome's job has a place for the node.
func (j *Job) fits(self *Node) bool {
	ranks := len(j.RanksOf(self.Number))
	return j.Nodes > self.Number && j.Nodes <= MaxNodes && len(j.NodeOf) <= hostfile.MaxRanks &&
		ranks > 0 && (ranks == self.Ranks || j.Orders != nil && self.Ranks == 0) &&
		!slices.ContainsFunc(j.NodeOf, func(node int) bool { return node < 0 || node >= j.Nodes })
}

// register waits for the first connection, since most runs of mpirun make none.
var register = sync.OnceFunc(func() {
	for _, m := range []Message{
		hello{}, ping{}, pong{}, clock{}, giveUp{}, welcome{}, ready{}, refusal{},
		Event(0), Keys{}, Verdict{}, Signal{}, Failed{}, Severed{}, AskReports{}, Absent{}, Note{}, taken{}, Done{}, Result{},
	} {
		gob.RegisterName(reflect.TypeOf(m).Name(), m)
	}
})

func unexpected(m Message) error { return fmt.Errorf("it sent a %T that is out of place", m) }
