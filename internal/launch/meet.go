package launch

import (
	"context"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	engine "github.com/nempi/nempi/internal/job"
	"github.com/nempi/nempi/internal/join"
)

// A Joining makes this process one node of a job. Its Config's programs are that node's.
type Joining struct {
	Network     join.Network
	Node, Nodes int
	Loopback    bool // the network knows node 0 by a loopback address
}

// runJoined meets the other nodes, and runs this one's ranks.
func runJoined(cfg *Config) *Failure {
	settings := cfg.settings()
	m := cfg.meeting(cfg.Join.Network, join.Node{
		Number: cfg.Join.Node, Nodes: cfg.Join.Nodes, Ranks: cfg.Size(), Encrypt: settings.Encrypt, Loopback: cfg.Join.Loopback,
	})
	name, waiting := fmt.Sprint("node ", cfg.Join.Node), newPrelude()
	for _, p := range cfg.Programs {
		if _, f := find(p.Name, p.Dir); f != nil {
			// The others would wait for this node for minutes, so it tries for a moment to tell them why it cannot run.
			time.AfterFunc(join.ExplainTime, func() { waiting.cancel(f.on(name)) })
			break
		}
	}
	n, f := meet(waiting, cfg, m, name)
	if f != nil {
		return f
	}
	if cfg.Check && !n.Check || cfg.Stats && !n.Stats || cfg.Trace != "" && !n.Trace {
		m.Warn("-check, -stats and -trace are node 0's to give, and do nothing here")
	}
	return runHere(n.adopt(*cfg), n)
}

// settings returns the first program's, which check has found good.
func (c *Config) settings() engine.Settings {
	settings, _, _ := engine.ReadSettings(mergeEnv(slices.Concat(c.Env, c.Programs[0].Env)))
	return settings
}

func (c *Config) meeting(network join.Network, self join.Node) *join.Meeting {
	self.Version = c.Version
	if c.Grace != nil {
		self.Grace = join.Grace{Given: true, Time: *c.Grace}
	}
	return &join.Meeting{
		Network: network, Self: self, Timeout: c.JoinTimeout,
		Job:  join.Job{ID: c.ID, Check: c.Check, Stats: c.Stats, Trace: c.Trace != ""},
		Warn: func(line string) { fmt.Fprintln(Blocking{c.Stderr}, "mpirun: warning:", line) },
	}
}

// meet returns when all the nodes have joined. name is this one's, in messages.
func meet(waiting *prelude, cfg *Config, m *join.Meeting, name string) (*nodes, *Failure) {
	sockets := 1
	if m.Self.Number == 0 {
		sockets = m.Self.Nodes + join.MaxHandshakes
	}
	if f := reserveDescriptors(cfg, sockets); f != nil {
		return nil, f
	}
	group, cause := m.Meet(waiting.ctx)
	if cause != nil {
		return nil, failureOf(cause)
	}
	return newNodes(group, name, sockets, waiting), nil
}

// A prelude is the time before a node's first rank. There is nobody to pass a signal on to yet, but there
// are other nodes to tell. So one that ends a job ends ctx, and the job takes over the same channel.
type prelude struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	signals chan os.Signal
	over    chan struct{} // closed when the prelude no longer reads signals
}

func newPrelude() *prelude {
	p := &prelude{signals: catchSignals(), over: make(chan struct{})}
	p.ctx, p.cancel = context.WithCancelCause(context.Background())
	go func() {
		defer close(p.over)
		for {
			select {
			case <-p.ctx.Done():
				return
			case sig := <-p.signals:
				if sig == syscall.SIGTSTP {
					stopSelf()
				} else if slices.Contains(endingSignals(), sig) {
					trySend(p.signals, sig) // for the job, if that starts all the same
					p.cancel(endedBy(sig.(syscall.Signal)).cause())
					return
				}
			}
		}
	}()
	return p
}

// end returns the channel of signals, which has any that the prelude has not acted on in time.
func (p *prelude) end() chan os.Signal {
	p.cancel(nil)
	<-p.over
	return p.signals
}

// adopt returns this node's Config with what the nodes have agreed on.
func (n *nodes) adopt(cfg Config) *Config {
	cfg.ID, cfg.Check, cfg.Stats, cfg.Grace = n.ID, n.Check, n.Stats, nil
	if n.Grace.Given {
		cfg.Grace = new(n.Grace.Time)
	}
	if !n.leads() {
		cfg.Trace, cfg.Timeout = "", 0
	}
	if n.NodeOf[0] != n.Self {
		cfg.Stdin = nil
	}
	var defaults []string
	if n.Loopback { // nobody outside this machine has any business with the ranks
		defaults = []string{"NEMPI_IFACE=127.0.0.1/32"}
	}
	cfg.Env = slices.Concat(defaults, cfg.Env, []string{engine.IDVariable + "=" + n.ID})
	return &cfg
}

// locate finds or builds this node's programs. It gives up if the meeting is cancelled
// meanwhile, and tells the other nodes of any failure.
func (n *nodes) locate(cfg *Config) (paths []string, release func(), f *Failure) {
	if n == nil {
		return locate(cfg.Programs, "", cfg.Stderr)
	}
	var built struct {
		paths   []string
		release func()
		f       *Failure
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		built.paths, built.release, built.f = locate(cfg.Programs, "", cfg.Stderr)
	}()
	select {
	case <-n.waiting.ctx.Done(): // the build ends with this process
		return nil, func() {}, failureOf(n.Cancel(n.waiting.ctx))
	case <-done:
	}
	if built.f != nil {
		built.f = n.withdraw(built.f)
	}
	return built.paths, built.release, built.f
}

// awaitOthers returns, at node 0, when the other nodes have their programs.
func (n *nodes) awaitOthers() *Failure {
	if n == nil {
		return nil
	}
	return failureOf(n.AwaitOthers(n.waiting.ctx))
}

// start returns when all the nodes may start their ranks, with this process's signals.
func (n *nodes) start() (chan os.Signal, *Failure) {
	f := failureOf(n.Start(n.waiting.ctx))
	return n.waiting.end(), f
}

// withdraw returns the job's Failure, given why this node cannot start, and tells the others.
func (n *nodes) withdraw(f *Failure) *Failure {
	if n == nil {
		return f
	}
	return failureOf(n.Withdraw(f.on(n.name)))
}

func (f *Failure) cause() *join.Cause { return &join.Cause{Status: f.Status, Message: f.Message} }

// on returns f as the other nodes are to hear it.
func (f *Failure) on(node string) *join.Cause {
	return &join.Cause{Status: f.Status, Message: "on " + node + ": " + f.Message}
}

func failureOf(c *join.Cause) *Failure {
	if c == nil || c.Status == 0 {
		return nil
	}
	return &Failure{Status: c.Status, Message: c.Message}
}
