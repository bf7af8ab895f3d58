// Package join owns the protocol by which the mpiruns of several nodes become one job.
//
// Node 0 listens, and every other node calls it, so the nodes form a star. They go
// through three stages:
//
//  1. They meet (gather.go at node 0, call.go elsewhere). A caller says who it is, and
//     once all have, node 0 welcomes them with the [Job].
//  2. Each finds or builds its programs, and none starts a rank until all are ready (start.go).
//  3. They run, and tell each other of barriers, failures and signals (message.go).
//     What a node does about those is the launcher's business.
//
// The connections come from a [Network], so that this package need not import net.
package join

import (
	"context"
	"fmt"
	"io"
	"time"
)

const (
	// MaxNodes is the most nodes in a job. Node 0 has a socket and two goroutines for each.
	MaxNodes = 1 << 14

	// MaxHandshakes is how many callers a Network lets prove the secret at once. Node 0
	// keeps a descriptor in reserve for each, and further callers wait in the kernel's backlog.
	MaxHandshakes = 128

	// protocol names the messages and their meanings. Change it with either, but only ever
	// add fields to a hello and a refusal: they are how two versions find out about each other.
	protocol = 2

	// ExplainTime is how long a node that cannot run stays to tell the others why. It is
	// several of a caller's pauses, so those that have been started all hear.
	ExplainTime = 2 * time.Second

	// replyTime is ample for a node that is not stopped to answer, on a busy machine.
	replyTime = 10 * time.Second
)

// The exit statuses that this package gives.
const (
	statusFailed = 1
	statusUsage  = 2
)

// A Conn is a connection whose other end has proved that it knows the job's secret.
type Conn interface {
	io.ReadWriteCloser
	CloseWrite() error
	SetDeadline(time.Time) error

	// Peer returns the other end's address, for messages.
	Peer() string
}

// A Network makes the connections between nodes.
type Network interface {
	// Listen opens node 0's port, until ctx ends. It calls admit for each caller that has
	// the secret, and reject for each other one, from any goroutine.
	Listen(ctx context.Context, admit func(Conn), reject func(peer string, why error)) error

	// Call connects to node 0, and tries again while that is not there yet. It fails with
	// a *Cause if it is no use to try, and with the last obstacle when ctx ends.
	Call(ctx context.Context) (Conn, error)
}

// A Cause is why a job ends, or does not start. Every node prints it, and exits with its status.
type Cause struct {
	Status  int
	Message string
}

func (c *Cause) Error() string { return c.Message }

func causef(status int, format string, args ...any) *Cause {
	return &Cause{status, fmt.Sprintf(format, args...)}
}

// Refuse returns the Cause for a mistake in how a node was started.
func Refuse(format string, args ...any) *Cause { return causef(statusUsage, format, args...) }

// causeOf returns why ctx has ended.
func causeOf(ctx context.Context) *Cause {
	if c, ok := context.Cause(ctx).(*Cause); ok { //nolint:errorlint // a context's cause is not wrapped
		return c
	}
	return causef(statusFailed, "%v", context.Cause(ctx))
}

// A Node is what one mpirun brings to a meeting.
type Node struct {
	Number, Nodes int
	Ranks         int
	Version       string // of nempi, or "" if the build does not say
	Encrypt       bool
	Loopback      bool // it knows node 0 by a loopback address
	Grace         Grace
}

// A Grace is mpirun's -grace. Given with no time, it still differs from none.
type Grace struct {
	Given bool
	Time  time.Duration
}

// A Job is what the nodes have agreed on.
type Job struct {
	ID     string
	Nodes  int
	NodeOf []int // by rank

	Check, Stats, Trace bool
	Grace               Grace // the longest that any node was given
	Loopback            bool  // all nodes are on one machine

	// Orders says what to run, to nodes that node 0 has had started. It is the launcher's to read.
	Orders []byte
}

// RanksOf returns a node's ranks, in ascending order.
func (j *Job) RanksOf(node int) (ranks []int) {
	for rank, n := range j.NodeOf {
		if n == node {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

// A Meeting says how a node finds the others.
type Meeting struct {
	Network Network
	Self    Node
	Timeout time.Duration // 0 is none

	// The rest is for node 0.

	// Job has its ID and flags. If it has NodeOf too, that stands, and the nodes' own Ranks do not count.
	Job Job
	// Hosts, if set, names each node in messages.
	Hosts []string
	// Warn takes a line about a caller that was dropped, from any goroutine.
	Warn func(string)
}

// Meet returns when all the nodes have joined. If ctx ends first, its cause
// ends the meeting for the nodes that have come.
func (m *Meeting) Meet(ctx context.Context) (*Group, *Cause) {
	if m.Self.Number == 0 {
		return m.gather(ctx, after(m.Timeout))
	}
	return m.call(ctx, after(m.Timeout))
}

// after is time.After, but for 0, which is never.
func after(timeout time.Duration) <-chan time.Time {
	if timeout == 0 {
		return nil
	}
	return time.After(timeout)
}
