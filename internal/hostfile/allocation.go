package hostfile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
)

// A scheduler says in a variable which hosts it has given the job.
type scheduler struct {
	variable string
	read     func(value string, getenv func(string) string) (List, error)
}

// schedulers are tried in order. Slurm is first, since it can imitate PBS. The
// launchers' own variables, which Kubeflow sets, are last, since a login script may set them too.
var schedulers = []scheduler{
	{"SLURM_JOB_NODELIST", readSlurm},
	{"PBS_NODEFILE", fileWithSlotsIn("")},
	{"LSB_MCPU_HOSTS", readLSF},
	{"PE_HOSTFILE", fileWithSlotsIn("")},
	{"HYDRA_HOST_FILE", fileWithSlotsIn("")},
	{"I_MPI_HYDRA_HOST_FILE", fileWithSlotsIn("I_MPI_PERHOST")},
	{"OMPI_MCA_orte_default_hostfile", fileWithSlotsIn("OMPI_MCA_orte_set_default_slots")},
}

// ErrNoAllocation is Allocation's error outside a scheduler's job.
var ErrNoAllocation = errors.New("no scheduler has given this job hosts")

// Allocation returns the hosts that a scheduler has given the job, and the
// variable that names them.
func Allocation(getenv func(string) string) (hosts List, variable string, err error) {
	var unset []string
	for _, s := range schedulers {
		value := getenv(s.variable)
		if value == "" {
			unset = append(unset, s.variable)
			continue
		}
		hosts, err := s.read(value, getenv)
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err // the value is the path
		}
		if err != nil {
			return nil, s.variable, fmt.Errorf("%s is %.300q: %w", s.variable, value, err)
		}
		return hosts, s.variable, nil
	}
	return nil, "", fmt.Errorf("%w: none of %s is set", ErrNoAllocation, strings.Join(unset, ", "))
}

// fileWithSlotsIn returns a reader for a variable that names a hostfile. A host
// with no count there has the number in the variable slots, if it holds one.
func fileWithSlotsIn(slots string) func(string, func(string) string) (List, error) {
	return func(path string, getenv func(string) string) (List, error) {
		// A job that does not use the allocation reads it too, so it must not wait on a pipe.
		if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
			return nil, errors.New("not a regular file")
		}
		n, err := strconv.Atoi(getenv(slots))
		if err != nil || n < 1 || n > MaxSlots {
			n = 1
		}
		return expand(read(path, n))
	}
}

// readLSF reads hosts and their slots in pairs: a 4 b 4.
func readLSF(value string, _ func(string) string) (List, error) {
	words := strings.Fields(value)
	if len(words)%2 != 0 {
		return nil, errors.New("each host must be followed by its number of slots")
	}
	var items []string
	for i := 0; i < len(words); i += 2 {
		items = append(items, words[i]+" slots="+words[i+1])
	}
	return expand(parseItems(items))
}

// readSlurm reads a list of nodes, and their slots from a list such as 4(x2),3.
func readSlurm(value string, getenv func(string) string) (List, error) {
	hosts, err := expand(Parse(value))
	tasks := getenv("SLURM_TASKS_PER_NODE")
	if err != nil || tasks == "" {
		return hosts, err
	}
	mismatch := fmt.Errorf("SLURM_TASKS_PER_NODE is %.60q, which does not give each of its %d nodes 1 to %d tasks; "+
		"a step of srun sets it for its own nodes alone, so start the job outside the step, or give -hosts", tasks, len(hosts), MaxSlots)
	rest := hosts
	for item := range strings.SplitSeq(tasks, ",") {
		count, times, repeated := strings.Cut(item, "(x")
		times, closed := strings.CutSuffix(times, ")")
		if !repeated {
			times = "1"
		}
		slots, errSlots := strconv.Atoi(count)
		nodes, errNodes := strconv.Atoi(times)
		if cmp.Or(errSlots, errNodes) != nil || repeated != closed || slots < 1 || slots > MaxSlots || nodes < 1 || nodes > len(rest) {
			return nil, mismatch
		}
		for i := range nodes {
			rest[i].Slots = slots
		}
		rest = rest[nodes:]
	}
	if len(rest) > 0 {
		return nil, mismatch
	}
	return hosts, nil
}
