package join

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/nempi/nempi/internal/hostfile"
	"github.com/nempi/nempi/internal/job"
)

// namedDrops is how many dropped callers of one kind are reported. A port scan or a health check could add no end of them.
const namedDrops = 20

// A gathering is node 0's side of a meeting.
type gathering struct {
	*Meeting
	group   *Group
	callers chan caller // those that have said hello
	present int         // nodes, with this one

	mu    sync.Mutex
	drops map[string]int // by kind, so that a health check hides no wrong secret
}

type caller struct {
	*link
	protocol int
}

func (m *Meeting) gather(ctx context.Context, timeout <-chan time.Time) (*Group, *Cause) {
	g := &gathering{Meeting: m, group: m.newGroup(m.Self.Nodes), callers: make(chan caller), present: 1, drops: map[string]int{}}
	if err := m.Network.Listen(g.group.open, g.greet, g.report); err != nil {
		g.group.Close()
		return nil, causef(statusFailed, "%v", err)
	}
	for g.present < m.Self.Nodes {
		select {
		case c := <-g.callers:
			if cause := g.admit(c); cause != nil {
				return nil, g.disband(ctx, cause, c.link)
			}
		case a := <-g.group.inbox:
			if cause := g.hear(a); cause != nil {
				return nil, g.group.Withdraw(cause)
			}
		case <-timeout:
			return nil, g.group.Withdraw(g.timedOut(m.Timeout))
		case <-ctx.Done():
			return nil, g.group.Withdraw(g.ended(ctx))
		}
	}
	if cause := g.makeJob(); cause != nil {
		return nil, g.group.Withdraw(cause)
	}
	g.group.Send(welcome{g.group.Job})
	go g.turnAwayAll()
	return g.group, nil
}

// greet reads a caller's hello and passes it to gather, on a goroutine of the network's.
func (g *gathering) greet(conn Conn) {
	l := newLink(conn)
	_ = conn.SetDeadline(time.Now().Add(replyTime)) // if it has gone, the read says so
	m, err := l.read()
	h, ok := m.(hello)
	if err == nil && !ok {
		err = unexpected(m)
	}
	if err == nil && g.Job.Trace && h.Protocol == protocol {
		err = alignClock(l)
	}
	if err != nil {
		if !errors.Is(err, errHungUp) { // else it is a node that has been answered sooner at another address
			g.report(conn.Peer(), err)
		}
		l.hangUp()
		return
	}
	_ = conn.SetDeadline(time.Time{})
	l.node = h.Node
	select {
	case g.callers <- caller{l, h.Protocol}:
	case <-g.group.open.Done():
		l.hangUp()
	}
}

// report tells of a dropped caller. Its kind is why, up to a colon and without numbers.
func (g *gathering) report(peer string, why error) {
	kind, _, _ := strings.Cut(why.Error(), ":")
	kind = strings.Join(strings.FieldsFunc(kind, unicode.IsDigit), "")
	g.mu.Lock()
	g.drops[kind]++
	n := g.drops[kind]
	g.mu.Unlock()
	switch {
	case n < namedDrops:
		g.Warn(fmt.Sprintf("dropped a caller from %s: %v", peer, why))
	case n == namedDrops:
		g.Warn(fmt.Sprintf("dropped a caller from %s: %v; more like it will not be reported", peer, why))
	}
}

// admit adds a caller to the group, or turns it away, or returns why there can be no job with it.
func (g *gathering) admit(c caller) *Cause {
	if g.taken(c.node.Number) {
		g.turnAway(c)
		return nil
	}
	if cause := g.disagreement(c); cause != nil {
		return cause
	}
	g.group.addLink(c.link)
	g.present++
	return nil
}

func (g *gathering) taken(node int) bool {
	return node == 0 || node > 0 && node < g.Self.Nodes && g.group.links[node] != nil
}

func (g *gathering) disagreement(c caller) *Cause {
	own, n := &g.Self, &c.node
	who := fmt.Sprint("node ", n.Number)
	if n.Number > 0 && n.Number < own.Nodes {
		who = g.group.names([]int{n.Number})
	}
	switch onOff := map[bool]string{true: "on", false: "off"}; {
	case c.protocol != protocol || n.Version != own.Version && n.Version != "" && own.Version != "":
		return Refuse("the nodes disagree on the version: %s has nempi %s, and %s has %s; install the same mpirun on all",
			g.group.names([]int{0}), describe(own.Version, protocol), who, describe(n.Version, c.protocol))
	case n.Nodes != own.Nodes:
		return Refuse("the nodes disagree on -nodes: node 0 has %d, and %s has %d", own.Nodes, who, n.Nodes)
	case n.Number < 0 || n.Number >= own.Nodes:
		return Refuse("%s is out of range: a job of %d nodes has 0 to %d", who, own.Nodes, own.Nodes-1)
	case g.Job.NodeOf != nil: // it runs what it is told to
	case n.Encrypt != own.Encrypt:
		return Refuse("the nodes disagree on encryption: NEMPI_ENCRYPT is %s at node 0, and %s at %s", onOff[own.Encrypt], onOff[n.Encrypt], who)
	case n.Ranks < 1 || n.Ranks > job.MaxNeighbours:
		return Refuse("%s has %d ranks: a host takes 1 to %d", who, n.Ranks, job.MaxNeighbours)
	}
	return nil
}

func describe(version string, protocol int) string {
	return strings.TrimSpace(fmt.Sprintf("%.80s (protocol %d)", version, protocol))
}

func (g *gathering) turnAway(c caller) {
	cause := Refuse("node %d has joined this job already; give each node a number of its own", c.node.Number)
	if !g.taken(c.node.Number) {
		cause = Refuse("node %d comes too late: the job has started with its %d nodes", c.node.Number, g.Self.Nodes)
	}
	go func() {
		g.report(c.conn.Peer(), cause)
		c.refuse(cause)
	}()
}

// turnAwayAll answers those that call while the job runs.
func (g *gathering) turnAwayAll() {
	for {
		select {
		case c := <-g.callers:
			g.turnAway(c)
		case <-g.group.open.Done():
			return
		}
	}
}

// hear takes a message from a node that has joined, and returns a Cause if that ends the meeting.
// A node that just hangs up may join again, as its scheduler may restart it.
func (g *gathering) hear(a arrival) *Cause {
	if a.from.cut {
		return nil
	}
	switch m := a.message.(type) {
	case giveUp:
		return g.timedOut(m.After)
	case refusal:
		if m.Cause.fits() {
			return &m.Cause
		}
	}
	g.Warn(g.group.cutOff(a).Message + "; it may join again")
	g.group.links[a.from.node.Number] = nil
	g.present--
	return nil
}

func (g *gathering) timedOut(waited time.Duration) *Cause {
	return causef(statusFailed, "%s did not join within the %v of -join-timeout", g.missing(), waited)
}

// Missing is a cause for the end of a meeting's context. It is given the nodes that have not joined.
type Missing func(nodes string) *Cause

func (m Missing) Error() string { return m("every host").Message }

func (g *gathering) ended(ctx context.Context) *Cause {
	if explain, ok := context.Cause(ctx).(Missing); ok { //nolint:errorlint // a context's cause is not wrapped
		return explain(g.missing())
	}
	return causeOf(ctx)
}

func (g *gathering) missing() string {
	var nodes []int
	for node := range g.Self.Nodes {
		if !g.taken(node) {
			nodes = append(nodes, node)
		}
	}
	return g.group.names(nodes)
}

// disband tells a disagreement to the caller that has shown it, to the nodes that have
// joined, and for ExplainTime to those that call later.
func (g *gathering) disband(ctx context.Context, cause *Cause, first *link) *Cause {
	defer g.group.Close()
	g.group.Send(refusal{*cause})
	var telling sync.WaitGroup
	defer telling.Wait()
	telling.Go(func() { first.refuse(cause) })
	explaining := time.After(ExplainTime)
	for told := g.present + 1; told < max(g.Self.Nodes, first.node.Nodes); told++ {
		select {
		case c := <-g.callers:
			telling.Go(func() { c.refuse(cause) })
		case <-explaining:
			return cause
		case <-ctx.Done():
			return cause
		}
	}
	return cause
}

// makeJob makes the job of the nodes that have come.
func (g *gathering) makeJob() *Cause {
	j := g.Job
	j.Nodes, j.Loopback = g.Self.Nodes, true
	for number, l := range g.group.links {
		node := &g.Self
		if l != nil {
			node = &l.node
		}
		if node.Grace.Given {
			j.Grace = Grace{true, max(j.Grace.Time, node.Grace.Time)}
		}
		j.Loopback = j.Loopback && node.Loopback
		if g.Job.NodeOf != nil {
			continue
		}
		j.NodeOf = append(j.NodeOf, slices.Repeat([]int{number}, node.Ranks)...)
		if len(j.NodeOf) > hostfile.MaxRanks {
			return Refuse("the nodes have too many ranks: a job takes at most %d", hostfile.MaxRanks)
		}
	}
	g.group.Job = j
	return nil
}
