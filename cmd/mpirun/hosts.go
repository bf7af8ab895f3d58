package main

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/nempi/nempi/internal/cpus"
	"github.com/nempi/nempi/internal/hostfile"
	"github.com/nempi/nempi/internal/launch"
)

// hostOptions is what a command line says of where the ranks run.
type hostOptions struct {
	sources    []hostSource    // of each program so far
	source     hostSource      // of the program whose flags are being read
	written    []string        // the values of its -hosts
	lists      []hostfile.List // the sources, once expanded; nil for a program that has none
	allocation bool
	policy     hostfile.Policy
}

// A hostSource is one program's hosts, as its flags give them. The zero value is none.
type hostSource struct {
	entries *hostfile.Entries
	flag    string // the last of those flags, for errors
}

var errTwoSources = errors.New("give one hostfile, or else -hosts")

// addHosts adds to the program's lists before it, as Open MPI's -host does.
func addHosts(o *options, v []string) (err error) {
	h := &o.hosts
	if h.source.entries != nil && h.written == nil {
		return errTwoSources
	}
	h.written = append(h.written, v[0])
	h.source.flag = o.flag
	h.source.entries, err = hostfile.Parse(strings.Join(h.written, ","))
	return err
}

func readHostfile(o *options, v []string) (err error) {
	source := &o.hosts.source
	if source.entries != nil {
		return errTwoSources
	}
	source.flag = o.flag
	source.entries, err = hostfile.Read(v[0])
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err // the flag's message has the path
	}
	return err
}

func setPerHost(o *options, v []string) error {
	n, err := strconv.Atoi(v[0])
	if err != nil || n < 1 || n > launch.MaxRanks {
		return fmt.Errorf("the number of ranks on each host must be from 1 to %d", launch.MaxRanks)
	}
	if before := o.hosts.policy.PerHost; before != 0 && before != n {
		return fmt.Errorf("the job already has %d on each host; to vary that, give each program its own -hosts a:N,b:N", before)
	}
	o.hosts.policy.PerHost = n
	return nil
}

// setMapping reads those of Open MPI's mappings that choose only a rank's host.
func setMapping(o *options, v []string) error {
	mapping, oversubscribed := strings.CutSuffix(strings.ToLower(v[0]), ":oversubscribe")
	switch words := strings.Split(mapping, ":"); {
	case mapping == "" && oversubscribed:
		return nil
	case len(words) == 3 && words[0] == "ppr" && words[2] == "node":
		return setPerHost(o, words[1:])
	case len(words) == 1 && slices.Contains([]string{"node", "slot", "core", "hwthread"}, words[0]):
		o.hosts.policy.ByNode = words[0] == "node"
		return nil
	}
	return errors.New("must be slot, node or ppr:N:node; within a host there is only -bind-to core")
}

// endProgram keeps the hosts of the program whose flags have been read.
func (h *hostOptions) endProgram() {
	h.sources = append(h.sources, h.source)
	h.source, h.written = hostSource{}, nil
}

// given reports whether some flag names hosts.
func (h *hostOptions) given() bool {
	return h.allocation || slices.ContainsFunc(h.sources, func(s hostSource) bool { return s.entries != nil })
}

// expand makes the lists, unless the sources together are too large.
func (h *hostOptions) expand() (err error) {
	entries := make([]*hostfile.Entries, len(h.sources))
	for i, s := range h.sources {
		entries[i] = s.entries
	}
	if err := hostfile.CheckTotal(entries); err != nil {
		return err
	}
	h.lists = make([]hostfile.List, len(h.sources))
	for i, s := range h.sources {
		if s.entries == nil {
			continue
		}
		h.lists[i], err = s.entries.Expand()
		if err != nil {
			return fmt.Errorf("%s: %w", s.flag, err)
		}
	}
	return nil
}

// placeRanks decides how many ranks each program has, and the host of each rank.
func (o *options) placeRanks() (err error) {
	h := &o.hosts
	if err := h.expand(); err != nil {
		return err
	}
	all := hostfile.Join(h.lists...)
	switch {
	case h.allocation && all != nil:
		return errors.New("give -allocation, or else hosts")
	case h.allocation:
		if all, _, err = hostfile.Allocation(o.getenv); err != nil {
			return fmt.Errorf("-allocation: %w", err)
		}
	case all == nil && o.job.Join == nil:
		o.warnOfIdleNodes()
	}
	// A lone list is the whole job's, whichever program it stands before.
	given := func(l hostfile.List) bool { return l != nil }
	if first := slices.IndexFunc(h.lists, given); first >= 0 && !slices.ContainsFunc(h.lists[first+1:], given) {
		h.lists[first] = nil
	}
	o.countRanks(all)
	if all == nil || o.job.Size() > launch.MaxJobSize { // which launch refuses
		return nil
	}
	shares := make([]hostfile.Share, len(h.lists))
	for i, l := range h.lists {
		shares[i] = hostfile.Share{Ranks: o.job.Programs[i].Ranks, Hosts: l}
	}
	o.job.Hosts, o.job.Places, err = h.policy.Place(all, shares)
	return err
}

// countRanks gives ranks to each program without -n: one for each slot of its own
// hosts, or else an even share of the slots that the other programs leave, or,
// if the job has no slots, one for each core.
func (o *options) countRanks(all hostfile.List) {
	policy := o.hosts.policy
	var open []*launch.Program
	for i, own := range o.hosts.lists {
		if p := &o.job.Programs[i]; p.Ranks == 0 && own != nil {
			p.Ranks = policy.Slots(own)
		} else if p.Ranks == 0 {
			open = append(open, p)
		}
	}
	slots := max(policy.Slots(all), policy.PerHost)
	for i, p := range open {
		if slots == 0 {
			p.Ranks = min(cpus.Usable(), launch.MaxRanks)
		} else {
			p.Ranks = max(1, (slots-o.job.Size())/(len(open)-i))
		}
	}
}

// warnOfIdleNodes speaks up where other launchers would spread the job unasked.
func (o *options) warnOfIdleNodes() {
	hosts, variable, err := hostfile.Allocation(o.getenv)
	switch {
	case errors.Is(err, hostfile.ErrNoAllocation):
	case err != nil:
		o.warnings = append(o.warnings, fmt.Sprintf("every rank runs on this host; -allocation would use the scheduler's hosts, but %v", err))
	case slices.ContainsFunc(hosts, o.isElsewhere):
		o.warnings = append(o.warnings, fmt.Sprintf("every rank runs on this host; to use the hosts of %s, give -allocation", variable))
	}
}

// isElsewhere allows for a scheduler's own names for this host: with a domain
// that the host name lacks, or Slurm's name of the node.
func (o *options) isElsewhere(h hostfile.Host) bool {
	short, _, _ := strings.Cut(h.Name, ".")
	return !launch.IsThisHost(h.Name) && !launch.IsThisHost(short) && h.Written != o.getenv("SLURMD_NODENAME")
}

// dryRun prints where each rank would run.
func dryRun(job *launch.Config) *launch.Failure {
	hosts, f := launch.Placement(job)
	if f != nil {
		return f
	}
	out := bufio.NewWriter(os.Stdout)
	for rank, host := range hosts {
		fmt.Fprintf(out, "rank %d on %s\n", rank, host)
	}
	if err := out.Flush(); err != nil {
		return &launch.Failure{Status: launch.StatusFailed, Message: err.Error()}
	}
	return nil
}
