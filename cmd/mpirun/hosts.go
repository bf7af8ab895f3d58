package main

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/nempi/nempi/internal/hostfile"
	"github.com/nempi/nempi/internal/launch"
)

var errTwoSources = errors.New("give one hostfile, or else -hosts")

// addHosts adds to the lists before it, as Open MPI's -host does.
func addHosts(o *options, v []string) (err error) {
	if o.job.Hosts != nil && o.hostLists == nil {
		return errTwoSources
	}
	o.hostLists = append(o.hostLists, v[0])
	o.job.Hosts, err = hostfile.ParseList(strings.Join(o.hostLists, ","))
	return err
}

func readHostfile(o *options, v []string) (err error) {
	if o.job.Hosts != nil {
		return errTwoSources
	}
	o.job.Hosts, err = hostfile.Read(v[0])
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err // the flag's message has the path
	}
	return err
}

// settleRanks gives each program without -n a rank for each core, or, if there
// are hosts, an even share of the slots that the other programs leave.
func (o *options) settleRanks() {
	var open []*launch.Program
	for i := range o.job.Programs {
		if p := &o.job.Programs[i]; p.Ranks == 0 {
			open = append(open, p)
		}
	}
	for i, p := range open {
		if o.job.Hosts == nil {
			p.Ranks = min(usableCores(), launch.MaxRanks)
		} else {
			p.Ranks = max(1, (o.job.Hosts.Slots()-o.job.Size())/(len(open)-i))
		}
	}
}

// warnOfIdleNodes speaks up where other launchers would spread the job unasked.
func (o *options) warnOfIdleNodes() {
	const name = "SLURM_JOB_NUM_NODES="
	several := func(entry string) bool { return strings.HasPrefix(entry, name) && entry != name+"1" }
	if o.job.Hosts == nil && slices.ContainsFunc(o.job.Env, several) {
		o.warnings = append(o.warnings, "every rank runs on this host; to use the allocation's other nodes, give -hosts, or start with srun --mpi=pmi2")
	}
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
