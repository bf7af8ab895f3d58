//go:build !portable

package launch

import (
	"cmp"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

const canBind = true

// A binder ties ranks to cores. A child inherits the cores of the thread that
// forks it, so a rank is bound from its first instruction.
type binder struct {
	allowed unix.CPUSet
	order   []int // one hardware thread of each core, then their siblings
}

func newBinder() (*binder, error) {
	b := &binder{}
	if err := unix.SchedGetaffinity(0, &b.allowed); err != nil {
		return nil, os.NewSyscallError("sched_getaffinity", err)
	}
	threadsSeen := map[string]int{} // by core
	turn := map[int]int{}           // by CPU
	for cpu, n := 0, b.allowed.Count(); len(b.order) < n; cpu++ {
		if !b.allowed.IsSet(cpu) {
			continue
		}
		b.order = append(b.order, cpu)
		if core, err := os.ReadFile(fmt.Sprintf("/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu)); err == nil {
			turn[cpu] = threadsSeen[string(core)]
			threadsSeen[string(core)]++
		}
	}
	slices.SortStableFunc(b.order, func(x, y int) int { return cmp.Compare(turn[x], turn[y]) })
	return b, nil
}

func (b *binder) bindThread(rank int) error {
	var set unix.CPUSet
	set.Set(b.order[rank%len(b.order)])
	return unix.SchedSetaffinity(0, &set)
}

func (b *binder) unbindThread() {
	_ = unix.SchedSetaffinity(0, &b.allowed) // at worst our thread stays on one core
}
