// Package cpus finds out which CPUs a process may run on, however many the
// machine has, and how many of them its cgroups let it keep busy.
package cpus

import (
	"io/fs"
	"math"
	"os"
	"runtime"
	"strconv"
	"strings"

	"github.com/nempi/nempi/internal/cgroup"
)

// Usable returns how many CPUs this process can keep busy: at least one. The
// GOMAXPROCS variable has no say.
func Usable() int { return min(len(Allowed(0)), Quota()) }

// Quota returns the least CPU quota of this process's cgroup and those above
// it, rounded up to whole CPUs, or math.MaxInt if there is none. Go's runtime
// looks at no parent, and counts no fewer than two.
func Quota() int { return quota(os.DirFS("/")) }

func quota(root fs.FS) int {
	least := math.MaxInt
	for _, g := range cgroup.Enclosing(root, "cpu") {
		if allowed, period := bandwidth(g); allowed > 0 && period > 0 {
			least = min(least, (allowed-1)/period+1)
		}
	}
	return least
}

// bandwidth returns how much CPU time a group may use in each period. Without a
// limit, which is written as "max" or -1, that is not above 0.
func bandwidth(g cgroup.Group) (allowed, period int) {
	if g.Unified {
		first, second, _ := strings.Cut(g.Text("cpu.max"), " ")
		return number(first), number(second)
	}
	allowed = number(g.Text("cpu.cfs_quota_us"))
	if allowed <= 0 {
		return 0, 0
	}
	return allowed, number(g.Text("cpu.cfs_period_us"))
}

func number(word string) int {
	n, _ := strconv.Atoi(word) // 0 for a word that is none
	return n
}

// first stands in where the system does not say which CPUs are allowed.
func first() []int {
	cpus := make([]int, runtime.NumCPU())
	for i := range cpus {
		cpus[i] = i
	}
	return cpus
}
