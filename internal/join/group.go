package join

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/nempi/nempi/internal/diag"
)

// A Group is one node's connections to the others: at node 0 to all, and elsewhere to node 0.
type Group struct {
	Job
	Self int

	// ClockAhead is how far this node's clock is ahead of node 0's. It is measured only for a job with a Trace.
	ClockAhead time.Duration

	links []*link  // by node; nil where there is none
	hosts []string // by node, or nil
	inbox chan arrival

	timeout time.Duration // for the others to get ready; 0 is none

	open  context.Context // ends at Close
	close context.CancelFunc
}

func (m *Meeting) newGroup(links int) *Group {
	g := &Group{Self: m.Self.Number, links: make([]*link, links), hosts: m.Hosts, inbox: make(chan arrival), timeout: m.Timeout}
	g.open, g.close = context.WithCancel(context.Background())
	return g
}

// addLink makes l the link to its node.
func (g *Group) addLink(l *link) {
	g.links[l.node.Number] = l
	l.run(g.inbox, g.open.Done())
}

// Send queues m: at node 0 for all the others, and elsewhere for node 0. It
// never blocks, and is safe from any goroutine. The caller may not change m afterwards.
func (g *Group) Send(m Message) {
	for _, l := range g.links {
		if l != nil {
			l.send(m)
		}
	}
}

// Flush returns when the kernel has all that has been sent, so that this process may stop.
func (g *Group) Flush() {
	for _, l := range g.links {
		if l != nil {
			l.flush()
		}
	}
}

// Receive returns the next message of a running job, or nil after Close. A node's last one is
// Lost, also after Done or Result. One goroutine at a time may call it.
func (g *Group) Receive() (from int, m Message) {
	for {
		select {
		case <-g.open.Done():
			return 0, nil
		case a := <-g.inbox:
			if a.from.cut {
				continue
			}
			from = a.from.node.Number
			if a.err != nil || !a.message.fits(&g.Job, from) {
				return from, Lost{*g.cutOff(a)}
			}
			switch m := a.message.(type) {
			case taken:
				a.from.repay(m.Cost)
			case giveUp: // it was sent before its node heard of the start
			case refusal:
				a.from.cut = true
				return from, Lost(m)
			default:
				return from, m
			}
		}
	}
}

// cutOff ends the link of an arrival that is an error or out of place, and says so.
func (g *Group) cutOff(a arrival) *Cause {
	if a.err == nil {
		a.err = unexpected(a.message)
	}
	a.from.cut = true
	return g.Drop(a.from.node.Number, a.err)
}

// Drop hangs up on a node, and returns the Cause of a job that has lost it so.
func (g *Group) Drop(node int, why error) *Cause {
	l := g.links[node]
	l.hangUp()
	if g.hosts != nil {
		return causef(statusFailed, "lost the host %s: %v", g.hosts[node], why)
	}
	return causef(statusFailed, "lost node %d at %s: %v", node, l.conn.Peer(), why)
}

// Closed returns a channel that Close closes.
func (g *Group) Closed() <-chan struct{} { return g.open.Done() }

// Close gives what has been sent a moment to arrive, and hangs up. It also closes node 0's port.
func (g *Group) Close() {
	g.close()
	patience, cancel := context.WithTimeout(context.Background(), partTime)
	defer cancel()
	for _, l := range g.links {
		if l != nil {
			l.finish()
		}
	}
	for _, l := range g.links {
		if l == nil {
			continue
		}
		select {
		case <-l.ended:
		case <-patience.Done():
			l.hangUp()
		}
	}
}

// names returns "node 2", or "nodes 1-3,5", or the first few of their hosts. The nodes are in ascending order.
func (g *Group) names(nodes []int) string {
	const namedHosts = 8
	if g.hosts == nil {
		return strings.Replace(diag.RanksOf(nodes...).String(), "rank", "node", 1)
	}
	var hosts []string
	for _, node := range nodes[:min(len(nodes), namedHosts)] {
		hosts = append(hosts, g.hosts[node])
	}
	if len(nodes) > len(hosts) {
		return fmt.Sprintf("%s and %d more", strings.Join(hosts, ", "), len(nodes)-len(hosts))
	}
	return strings.Join(hosts, ", ")
}
