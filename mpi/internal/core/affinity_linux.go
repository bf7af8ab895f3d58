package core

import "golang.org/x/sys/unix"

// affinity returns the cores that a process may run on. Pid 0 is this one.
func affinity(pid int) []int {
	var set unix.CPUSet
	if unix.SchedGetaffinity(pid, &set) != nil {
		return firstCores()
	}
	var cores []int
	for core, count := 0, set.Count(); len(cores) < count; core++ {
		if set.IsSet(core) {
			cores = append(cores, core)
		}
	}
	return cores
}
