package launch

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/gob"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/nempi/nempi/internal/join"
)

// Some flags need our own PMI server and pipes beside every rank. With those, Hydra or srun
// starts an agent on each host: this same program, which joins the job and is told what
// to run. The process that the user started is node 0, and has no ranks.

const (
	// AgentFlag starts an agent's arguments. Alone, it does nothing, and succeeds.
	AgentFlag = "-as-agent"

	// agentScript starts the agent $0. Hydra waits for ever for the others when one
	// cannot be run or just exits, but ends them all when one is killed.
	agentScript = `"$0" ` + AgentFlag + ` </dev/null >/dev/null 2>&1 && exec "$0" ` + AgentFlag + ` "$@"
printf 'mpirun: %s is missing on %s, or is another program there\n' "$0" "$(uname -n)" >&2
kill -KILL $$`

	// reachTime is how long an agent tries to reach node 0, whose port was open before it started.
	reachTime = 20 * time.Second
)

// needsAgents reports whether the job has a flag that Hydra and srun cannot serve.
func (c *Config) needsAgents() bool {
	return c.Stats || c.Trace != "" || c.Check || c.Grace != nil || c.ProfileDir != "" || c.OutputDir != ""
}

// orders are what an agent is told to run. Every path is absolute.
type orders struct {
	Programs              []Program // with the whole job's Ranks
	Env                   []string  // besides what the agent has inherited
	TagOutput, BindToCore bool
	OutputDir, ProfileDir string
}

func (h *handover) orders() ([]byte, error) {
	o := orders{Programs: slices.Clone(h.cfg.Programs), Env: h.addedEnv(), TagOutput: h.cfg.TagOutput, BindToCore: h.cfg.BindToCore}
	for i := range o.Programs {
		o.Programs[i].Name, o.Programs[i].Dir = h.paths[i], h.dirs[i]
	}
	for dst, dir := range map[*string]string{&o.OutputDir: h.cfg.OutputDir, &o.ProfileDir: h.cfg.ProfileDir} {
		if dir == "" {
			continue
		}
		var err error
		*dst, err = filepath.Abs(dir)
		if err != nil {
			return nil, err
		}
	}
	var data bytes.Buffer
	err := gob.NewEncoder(&data).Encode(o)
	return data.Bytes(), err
}

// runWithAgents has the launcher start the agents, and leads them.
func (h *handover) runWithAgents() *Failure {
	cfg, secret, settings := h.cfg, rand.Text(), h.cfg.settings()
	self, err := os.Executable()
	if err != nil {
		return failf(StatusFailed, "cannot tell the path of mpirun: %v", err)
	}
	hosts := cfg.Hosts // rank 0's is the first, to which a launcher gives its input
	if len(hosts) >= join.MaxNodes {
		return failf(StatusUsage, "cannot run on %d hosts: with these flags, a job takes fewer than %d", len(hosts), join.MaxNodes)
	}
	network, addresses, err := cfg.OpenNetwork(secret, &settings)
	if err != nil {
		return failf(StatusFailed, "cannot open a port for the other hosts: %v", err)
	}
	m := cfg.meeting(network, join.Node{Nodes: len(hosts) + 1})
	m.Hosts = []string{thisHost()}
	for _, i := range cfg.Places {
		m.Job.NodeOf = append(m.Job.NodeOf, i+1) // this process is node 0
	}
	m.Job.Orders, err = h.orders()
	if err != nil {
		return failf(StatusFailed, "cannot describe the job: %v", err)
	}
	agents := Config{Env: mergeEnv(os.Environ()), Hosts: hosts, Stdin: cfg.Stdin, Stdout: cfg.Stdout, Stderr: cfg.Stderr, Standalone: true}
	for i, host := range hosts {
		m.Hosts, agents.Places = append(m.Hosts, host.Name), append(agents.Places, i)
	}
	args := slices.Concat([]string{"-c", agentScript, self, h.launcher.rankVariable, strconv.Itoa(m.Self.Nodes)}, addresses)
	agents.Programs = []Program{{Name: "sh", Args: args, Ranks: len(hosts)}}
	h.cfg, h.paths, h.secret = &agents, []string{"/bin/sh"}, secret
	waiting := newPrelude()
	if f := h.start(); f != nil {
		return f
	}
	return h.lead(cfg, m, waiting, self)
}

// lead is node 0, from the launcher's start to its end. The agents are to be at the path self.
func (h *handover) lead(cfg *Config, m *join.Meeting, waiting *prelude, self string) *Failure {
	go func() {
		<-h.exited
		waiting.cancel(join.Missing(func(hosts string) *join.Cause {
			return failf(StatusFailed, "%s ended before mpirun had joined on %s; with these flags, mpirun must be at %s on every host, and able to call this one",
				h.name(), hosts, self).cause()
		}))
	}()
	if cfg.Timeout > 0 { // a launcher may hang
		time.AfterFunc(cfg.Timeout, func() { waiting.cancel(cfg.timedOut().cause()) })
	}
	leader := Config{ID: cfg.ID, Stdout: cfg.Stdout, Stderr: cfg.Stderr, Timeout: cfg.Timeout, Trace: cfg.Trace, Standalone: true}
	n, f := meet(waiting, &leader, m, thisHost())
	if f != nil {
		h.finish(waiting.end(), nil, time.After(launcherTime))
		return f
	}
	go func() { // no agent exits before the job's end, so this is news only if the launcher has failed
		<-h.exited
		n.deliver(news{n.Self, join.Lost{Cause: *failf(StatusFailed, "%s has ended, and the job had not", h.name()).cause()}})
	}()
	n.endBy = time.Now() // unless the job starts
	f = runHere(n.adopt(leader), n)

	var overdue <-chan time.Time
	if !n.endBy.IsZero() {
		overdue = time.After(max(time.Until(n.endBy), 0) + launcherTime)
	}
	ended := h.finish(waiting.end(), n.timeout, overdue)
	if ended != nil && ended.Status == statusSignalled+int(syscall.SIGPIPE) && n.lost { // the hosts were lost because the reader had had enough
		return ended
	}
	return cmp.Or(f, ended)
}

// An Agent is what an agent's arguments say.
type Agent struct {
	Node, Nodes int
	Addresses   []string // of node 0
}

// ParseAgent reads the arguments that follow AgentFlag.
func ParseAgent(args []string) (Agent, error) {
	if len(args) >= 3 {
		rank, rankErr := strconv.Atoi(os.Getenv(args[0]))
		nodes, nodesErr := strconv.Atoi(args[1])
		if rankErr == nil && nodesErr == nil && rank >= 0 {
			return Agent{rank + 1, nodes, args[2:]}, nil
		}
	}
	return Agent{}, errors.New(AgentFlag + " is how mpirun starts itself through Hydra or srun; to join a job, use -join")
}

// Run joins the job, and runs what node 0 says. cfg has no programs. Node 0 tells the
// user how the job ends, so Run fails only if it has not reached that.
func (a Agent) Run(cfg *Config, network join.Network) *Failure {
	nearby := &briefly{Network: network, until: time.Now().Add(reachTime)}
	n, f := meet(newPrelude(), cfg, cfg.meeting(nearby, join.Node{Number: a.Node, Nodes: a.Nodes}), thisHost())
	switch {
	case !nearby.reached:
		return f
	case f != nil:
		return nil
	}
	var o orders
	if err := gob.NewDecoder(bytes.NewReader(n.Orders)).Decode(&o); err != nil {
		n.withdraw(failf(StatusFailed, "cannot read what to run: %v", err))
		return nil
	}
	own := *cfg
	own.Programs, own.Env = o.share(n.NodeOf, n.Self), slices.Concat(cfg.Env, o.Env)
	own.TagOutput, own.BindToCore, own.OutputDir, own.ProfileDir = o.TagOutput, o.BindToCore, o.OutputDir, o.ProfileDir
	if f := own.checkHere(); f != nil {
		n.withdraw(f)
	} else {
		runHere(n.adopt(own), n)
	}
	return nil
}

// share returns the programs with the ranks that one node has of each, which may be none.
func (o *orders) share(nodeOf []int, node int) []Program {
	for i := range o.Programs {
		p := &o.Programs[i]
		all := nodeOf[:min(max(p.Ranks, 0), len(nodeOf))]
		nodeOf, p.Ranks = nodeOf[len(all):], 0
		for _, n := range all {
			if n == node {
				p.Ranks++
			}
		}
	}
	return o.Programs
}

// briefly is an agent's network. Its node 0 was listening before the agent started, so it calls only until a deadline.
type briefly struct {
	join.Network
	until   time.Time
	reached bool // by the last call
}

func (b *briefly) Call(ctx context.Context) (join.Conn, error) {
	limited, cancel := context.WithDeadline(ctx, b.until)
	defer cancel()
	conn, err := b.Network.Call(limited)
	b.reached = err == nil
	if err != nil && ctx.Err() == nil {
		return nil, failf(StatusFailed, "%s cannot call the mpirun that started the job: %v; check the firewall, or set NEMPI_IFACE and NEMPI_PORTS", thisHost(), err).cause()
	}
	return conn, err
}
