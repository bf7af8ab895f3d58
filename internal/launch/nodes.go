package launch

import (
	"errors"
	"fmt"
	"maps"
	"syscall"
	"time"

	"github.com/nempi/nempi/internal/diag"
	"github.com/nempi/nempi/internal/join"
	"github.com/nempi/nempi/internal/pmi"
)

// On several nodes, each runs a job for its own ranks, just as a lone host does.
//
// A step that concerns them all, such as giving up or passing a signal on, is taken at
// most once, and a node that takes it tells the nodes that it is connected to. So it
// reaches every node through node 0, whoever began, and a node that is cut off still ends.
//
// Node 0 alone ends barriers, chooses the verdict, and collects the diagnostics.

// nodeTime is how long node 0 waits for the others after it has killed its own ranks. Theirs
// may have had a heedTime longer. They wait twice as long for node 0, which may be waiting for a third.
const nodeTime = heedTime + 2*time.Second

// nodes is the extra state of a job on several nodes. It is nil on a lone host, which the methods that such a job calls allow.
type nodes struct {
	*join.Group
	name    string // this node's, in messages
	sockets int    // the descriptors that it needs for the others

	waiting  *prelude
	inbox    chan news
	patience <-chan time.Time // when to give up on the others; nil until the ranks have been killed

	// stages are of the nodes that this one is connected to, and reached counts those that have come so far.
	stages   map[int]stage
	reached  [done + 1]int
	saidOver bool
	lost     bool // some node has been lost
	begun    bool // some rank has been in a barrier, so the job uses MPI

	keys      map[string]string // at node 0: of the barrier that is filling
	inBarrier int               // at node 0: the nodes whose keys those are

	unclean   bool         // at node 0: some other node's ranks have not all exited with 0
	lastWords []string     // at node 0: those that another node has for the verdict
	result    *join.Result // elsewhere: node 0's

	// Once the job has ended: its Timeout, if that is still to come; and when the wait for its output ends, unless that is never.
	timeout <-chan time.Time
	endBy   time.Time
}

// A stage is how far another node has come. One that is lost is done.
type stage int

const (
	running stage = iota
	ranksOver
	done
)

type news struct {
	from    int
	message join.Message
}

func newNodes(group *join.Group, name string, sockets int, waiting *prelude) *nodes {
	n := &nodes{Group: group, name: name, sockets: sockets, waiting: waiting, inbox: make(chan news), stages: map[int]stage{}, keys: map[string]string{}}
	for node := range n.Nodes {
		if node != n.Self && (node == 0 || n.leads()) {
			n.stages[node] = running
		}
	}
	return n
}

// leads reports whether this is node 0, or the only host.
func (n *nodes) leads() bool { return n == nil || n.Self == 0 }

func (n *nodes) socketCount() int {
	if n == nil {
		return 0
	}
	return n.sockets
}

func (n *nodes) tell(m join.Message) {
	if n != nil {
		n.Send(m)
	}
}

func (n *nodes) news() <-chan news {
	if n == nil {
		return nil
	}
	return n.inbox
}

func (n *nodes) overdue() <-chan time.Time {
	if n == nil {
		return nil
	}
	return n.patience
}

func (n *nodes) advance(node int, to stage) {
	for n.stages[node] < to {
		n.stages[node]++
		n.reached[n.stages[node]]++
	}
}

func (n *nodes) allAt(s stage) bool { return n.reached[s] == len(n.stages) }

// listen passes the other nodes' messages to the job, until it has ended. Their ranks' notes
// go to a goroutine of their own, so that a trace that is slow to write holds up no signal.
func (n *nodes) listen(notes *notes) {
	var backlog chan news
	if n.leads() {
		backlog = make(chan news, n.Nodes*(join.MaxNotes+1))
		defer close(backlog)
		go n.collectAll(notes, backlog)
	}
	for from, m := n.Receive(); m != nil; from, m = n.Receive() {
		if _, isNote := m.(join.Note); n.leads() && (isNote || m == join.Message(join.RanksOver)) { // which must not pass the notes
			backlog <- news{from, m}
		} else {
			n.deliver(news{from, m})
		}
	}
}

func (n *nodes) collectAll(notes *notes, backlog <-chan news) {
	for m := range backlog {
		if note, ok := m.message.(join.Note); !ok {
			n.deliver(m)
		} else if err := notes.collect(note.Rank, pmi.Topic(note.Topic), note.Data); err != nil {
			n.deliver(news{m.from, join.Lost{Cause: *n.Drop(m.from, fmt.Errorf("it passed on a bad PMI note: %w", err))}})
		} else {
			n.Took(note)
		}
	}
}

// deliver is safe from any goroutine.
func (n *nodes) deliver(m news) {
	select {
	case n.inbox <- m:
	case <-n.Closed():
	}
}

func (j *job) onNews(from int, m join.Message) {
	n := j.nodes
	switch m := m.(type) {
	case join.Event:
		j.onEvent(from, m)
	case join.Keys:
		j.onKeys(m.Values)
	case join.Verdict:
		j.onVerdict(m)
	case join.Signal:
		j.onRelayedSignal(m)
	case join.Failed:
		j.announceFailed(m.Ranks)
	case join.Severed:
		j.onSevered(m)
	case join.AskReports:
		j.onAskReports(m.Round)
	case join.Absent:
		trySend(j.notes.answers, diag.Answer{Round: m.Round, Report: diag.Report{Rank: m.Rank, Absent: m.Why}})
	case join.Done:
		n.advance(from, done)
		n.unclean, n.lastWords = n.unclean || !m.Clean, append(n.lastWords, m.LastWords...)
	case join.Result:
		n.advance(from, done)
		n.result = &m
	case join.Lost:
		j.onLost(from, &m.Cause)
	}
}

func (j *job) onEvent(from int, e join.Event) {
	switch e {
	case join.Waiting:
		j.markAwaited()
	case join.BreakBarriers:
		j.breakBarriers()
	case join.Abandon:
		j.abandon()
	case join.Terminate:
		j.terminate()
	case join.Kill:
		j.hurry()
	case join.RanksOver:
		j.nodes.advance(from, ranksOver)
	}
}

// shareBarrier tells the other nodes how far this one's ranks are in a barrier.
func (j *job) shareBarrier() {
	// The keys are taken first and sent last, so that no Waiting can follow them and be taken for the next barrier's.
	keys, full := j.server.TakeKeys()
	if j.server.Waiting() {
		j.markAwaited()
	}
	switch {
	case full && j.nodes.leads():
		j.gatherKeys(keys)
	case full:
		j.nodes.tell(join.Keys{Values: keys})
	}
}

func (j *job) markAwaited() {
	if j.server.MarkAwaited() {
		j.nodes.begun = true
		j.nodes.tell(join.Waiting)
		j.checkAllAwaited()
	}
}

func (j *job) onKeys(keys map[string]string) {
	if !j.nodes.leads() {
		j.server.Release(keys)
		return
	}
	j.shareBarrier() // a node 0 with no ranks has no other occasion
	j.gatherKeys(keys)
}

// gatherKeys adds one node's keys at node 0, and ends the barrier with the last's.
func (j *job) gatherKeys(keys map[string]string) {
	n := j.nodes
	maps.Copy(n.keys, keys)
	n.inBarrier++
	if n.inBarrier == n.Nodes {
		n.tell(join.Keys{Values: n.keys})
		j.server.Release(n.keys)
		n.keys, n.inBarrier = map[string]string{}, 0
	}
}

// onLost ends a job that has lost a node, or, elsewhere than at node 0, all the others.
// This node stands for the launcher of its agents.
func (j *job) onLost(node int, cause *join.Cause) {
	n := j.nodes
	var failed []int
	switch s, other := n.stages[node]; {
	case s == done:
		return
	case other:
		n.advance(node, done)
		if s == running {
			failed = n.RanksOf(node)
		}
	}
	n.lost = true
	v := verdict{failure: failureOf(cause)}
	if j.grace == nil {
		j.fail(v)
		return
	}
	j.record(v)
	j.grace.spoil()
	j.breakBarriers()
	j.announceFailed(failed)
}

// limitPatience comes when the ranks' time is up, after which the other nodes have no reason to go on.
func (n *nodes) limitPatience() {
	switch {
	case n == nil || n.patience != nil:
	case n.leads():
		n.patience = time.After(nodeTime)
	default:
		n.patience = time.After(2 * nodeTime)
	}
}

// giveUpOnNodes stops waiting for those that are stopped, or whose ranks do not die.
func (j *job) giveUpOnNodes() {
	n := j.nodes
	for node, s := range n.stages {
		if s == running {
			j.onLost(node, n.Drop(node, errors.New("it has not ended its ranks")))
		}
	}
	n.patience = time.After(nodeTime) // for the others to write their output
}

// allOver is called once this node's ranks are over, and reports whether the whole job's are.
func (n *nodes) allOver() bool {
	if n == nil {
		return true
	}
	if !n.saidOver && (!n.leads() || n.allAt(ranksOver)) {
		n.saidOver = true
		n.tell(join.RanksOver)
	}
	return n.allAt(ranksOver)
}

// awaitNodes comes after this node's output. Node 0 waits for the others', and they for its result.
func (j *job) awaitNodes() {
	n := j.nodes
	if n == nil {
		return
	}
	defer j.boundLauncher()
	if !n.leads() {
		n.tell(join.Done{Clean: j.exitedCleanly(), LastWords: j.lastWords()})
	}
	for !n.allAt(done) {
		var patience <-chan time.Time
		if j.impatient { // else a node may take as long as the reader of its output does
			patience = n.patience
		}
		select {
		case m := <-n.inbox:
			j.onNews(m.from, m.message)
		case sig := <-j.signals:
			j.onSignal(sig.(syscall.Signal))
		case <-j.timeout:
			j.onTimeout()
		case <-j.deadline:
			j.kill()
		case <-patience:
			n.unclean = true
			return
		}
	}
}

// boundLauncher sets how long node 0 will wait for the launcher of its agents, which may
// still hold output. It is as long as we would wait for the reader of our own.
func (j *job) boundLauncher() {
	n := j.nodes
	n.timeout = j.timeout
	switch {
	case n.lost || !n.allAt(done):
		n.endBy = time.Now()
	case j.impatient:
		n.endBy = j.endBy
	default:
		n.endBy = time.Time{}
	}
}

// conclude returns the job's Failure, given this node's, and closes the connections to the other nodes.
func (n *nodes) conclude(f *Failure) *Failure {
	if n == nil {
		return f
	}
	defer n.Close()
	switch {
	case n.leads() && f == nil:
		n.tell(join.Result{})
	case n.leads():
		n.tell(join.Result{Cause: *f.cause()})
	case n.result != nil && (f == nil || *f.cause() != n.result.Cause):
		return failureOf(&n.result.Cause)
	}
	return f
}
