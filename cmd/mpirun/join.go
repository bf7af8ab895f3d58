package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/nempi/nempi/internal/job"
	"github.com/nempi/nempi/internal/join"
	"github.com/nempi/nempi/internal/join/tlsnet"
	"github.com/nempi/nempi/internal/launch"
)

// defaultJoinTimeout covers a scheduler that has to pull an image, or to start a machine.
const defaultJoinTimeout = 5 * time.Minute

// joinOptions is what a command line says of the other nodes.
type joinOptions struct {
	address     string
	node, nodes *setting
}

// A setting is a number as the user or a launcher gave it, and the flag or variable that it came from.
type setting struct{ text, source string }

// launchers are those that can start one mpirun on each node, with their variables for its number
// and for how many there are. One may run inside a later one's allocation, so the first that is set counts.
var launchers = []struct {
	node  string
	nodes []string
}{
	{"PMI_RANK", []string{"PMI_SIZE"}},
	{"OMPI_COMM_WORLD_RANK", []string{"OMPI_COMM_WORLD_SIZE"}},
	{"SLURM_PROCID", []string{"SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"}},
	{"JOB_COMPLETION_INDEX", nil},
}

func setJoin(o *options, v []string) error {
	o.join.address = v[0]
	return tlsnet.CheckAddress(v[0])
}

func setNode(o *options, v []string) error { o.join.node = &setting{v[0], "-node"}; return nil }

func setNodes(o *options, v []string) error { o.join.nodes = &setting{v[0], "-nodes"}; return nil }

func setJoinTimeout(o *options, v []string) error { return setDuration(&o.job.JoinTimeout, v[0]) }

// configureJoin makes the job one node of several, if the flags say so. It comes before the ranks are placed.
func (o *options) configureJoin(secret string) error {
	j := &o.join
	switch {
	case j.address == "" && (j.node != nil || j.nodes != nil):
		return errors.New("-nodes and -node need -join")
	case j.address == "":
		return nil
	case o.hosts.given():
		return errors.New("with -join each mpirun runs ranks on its own node, so it takes no hosts and no -allocation")
	case o.dryRun:
		return errors.New("-dry-run cannot tell the ranks of a -join, which are numbered when the nodes meet")
	}
	for _, l := range launchers {
		if node := o.variable(l.node); node != nil {
			j.node = cmp.Or(j.node, node)
			j.nodes = cmp.Or(j.nodes, o.variable(l.nodes...))
			break
		}
	}
	if j.nodes == nil {
		return errors.New("-join needs -nodes, the number of nodes")
	}
	nodes, err := j.nodes.number(1, join.MaxNodes, "the number of nodes")
	if err != nil {
		return err
	}
	if j.node == nil {
		return fmt.Errorf("-join needs -node, this node's number from 0 to %d", nodes-1)
	}
	node, err := j.node.number(0, nodes-1, fmt.Sprintf("with %d nodes, a node's number", nodes))
	if err != nil {
		return err
	}
	network, err := tlsnet.New(secret, j.address)
	if err != nil {
		return err
	}
	o.job.Join = &launch.Joining{Network: network, Node: node, Nodes: nodes, Loopback: tlsnet.IsLoopback(j.address)}
	return nil
}

// variable returns the first of some variables that is set, or nil.
func (o *options) variable(names ...string) *setting {
	for _, name := range names {
		if value := o.getenv(name); value != "" {
			return &setting{value, name}
		}
	}
	return nil
}

func (s *setting) number(least, most int, what string) (int, error) {
	n, err := strconv.Atoi(s.text)
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("%s %q is out of range: %s must be from %d to %d", s.source, s.text, what, least, most)
	}
	return n, nil
}

// takeSecret removes the nodes' secret from the environment, so that no rank, build or launcher inherits it.
func takeSecret() string {
	secret := os.Getenv(job.SecretVariable)
	_ = os.Unsetenv(job.SecretVariable) // it fails only on Windows
	return secret
}

func openNetwork(secret string, settings *job.Settings) (join.Network, []string, error) {
	return tlsnet.Open(secret, settings)
}

// runAgent is the whole of an mpirun that another has had started on this host.
func runAgent(args []string, secret string) int {
	if len(args) == 0 {
		return 0
	}
	agent, err := launch.ParseAgent(args)
	if err != nil {
		fmt.Fprintln(os.Stderr, "mpirun:", err)
		return launch.StatusUsage
	}
	f := &launch.Failure{Message: "the launcher has not passed on the environment, which holds " + job.SecretVariable}
	if network, err := tlsnet.New(secret, agent.Addresses...); err == nil {
		cfg := launch.Config{Env: os.Environ()}
		attach(&cfg)
		f = agent.Run(&cfg, network)
	}
	if f != nil {
		report(f)
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL) // Hydra ends the other agents only if this one dies of a signal
	}
	return 0
}
