package memlimit

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/nempi/nempi/internal/cgroup"
)

// Read returns the limits as they are now. Swap does not count.
func Read() Limits { return read(os.DirFS("/")) }

// A hierarchy names the files of one version of cgroups.
type hierarchy struct {
	limit, usage string
	cache        [2]string // in memory.stat: what the kernel would reclaim
}

var (
	version1 = hierarchy{"memory.limit_in_bytes", "memory.usage_in_bytes", [2]string{"total_inactive_file", "total_active_file"}}
	version2 = hierarchy{"memory.max", "memory.current", [2]string{"inactive_file", "active_file"}}
)

func read(root fs.FS) (limits Limits) {
	boot := cgroup.ReadText(root, "proc/sys/kernel/random/boot_id")
	if boot == "" {
		boot, _ = os.Hostname()
	}
	if kib, ok := field(cgroup.ReadText(root, "proc/meminfo"), "MemAvailable:"); ok {
		limits[Machine] = Limit{poolNamed(boot), kib << 10}
	}
	least := &limits[Cgroup]
	for _, g := range cgroup.Enclosing(root, "memory") {
		if free, ok := freeIn(g); ok && (least.Pool == 0 || free < least.Free) {
			*least = Limit{poolNamed(boot + identity(root, g.Dir)), free}
		}
	}
	return limits
}

// freeIn returns what a group has left, if it has a limit.
func freeIn(g cgroup.Group) (int, bool) {
	h := &version1
	if g.Unified {
		h = &version2
	}
	limit, err := strconv.Atoi(g.Text(h.limit))
	if err != nil || limit >= unlimited {
		return 0, false
	}
	used, _ := strconv.Atoi(g.Text(h.usage))
	stat := g.Text("memory.stat")
	for _, name := range h.cache {
		cache, _ := field(stat, name)
		used -= cache
	}
	return max(limit-max(used, 0), 0), true
}

// identity names a directory in the same way in every container that sees it.
func identity(root fs.FS, dir string) string {
	if info, err := fs.Stat(root, dir); err == nil {
		if stat, ok := info.Sys().(*syscall.Stat_t); ok {
			return fmt.Sprint("inode ", stat.Ino)
		}
	}
	return dir
}

// field returns the number after a word.
func field(text, name string) (int, bool) {
	words := strings.Fields(text)
	i := slices.Index(words, name)
	if i < 0 || i+1 == len(words) {
		return 0, false
	}
	n, err := strconv.Atoi(words[i+1])
	return n, err == nil
}

func freeSwap() int {
	kib, _ := field(cgroup.ReadText(os.DirFS("/"), "proc/meminfo"), "SwapFree:")
	return kib << 10
}

// addressSpace returns how much more the process may map, by ulimit -v and -d.
func addressSpace() int {
	left := unlimited
	for resource, name := range map[int]string{syscall.RLIMIT_AS: "VmSize:", syscall.RLIMIT_DATA: "VmData:"} {
		var limit syscall.Rlimit
		if syscall.Getrlimit(resource, &limit) == nil && limit.Cur < unlimited {
			kib, _ := field(cgroup.ReadText(os.DirFS("/"), "proc/self/status"), name)
			left = min(left, int(limit.Cur)-kib<<10)
		}
	}
	return left
}
