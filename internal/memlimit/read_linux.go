package memlimit

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// Read returns the limits as they are now. Swap does not count.
func Read() Limits { return read(os.DirFS("/")) }

// A hierarchy names the files of one version of cgroups.
type hierarchy struct {
	mount, limit, usage string
	cache               [2]string // in memory.stat: what the kernel would reclaim
}

var (
	version1 = hierarchy{"sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", [2]string{"total_inactive_file", "total_active_file"}}
	version2 = hierarchy{"sys/fs/cgroup", "memory.max", "memory.current", [2]string{"inactive_file", "active_file"}}
)

func read(root fs.FS) (limits Limits) {
	boot := text(root, "proc/sys/kernel/random/boot_id")
	if boot == "" {
		boot, _ = os.Hostname()
	}
	if kib, ok := field(text(root, "proc/meminfo"), "MemAvailable:"); ok {
		limits[Machine] = Limit{poolNamed(boot), kib << 10}
	}
	for line := range strings.Lines(text(root, "proc/self/cgroup")) {
		parts := strings.SplitN(strings.TrimSpace(line), ":", 3)
		switch {
		case len(parts) < 3:
		case parts[1] == "":
			version2.tighten(&limits[Cgroup], root, boot, parts[2])
		case slices.Contains(strings.Split(parts[1], ","), "memory"):
			version1.tighten(&limits[Cgroup], root, boot, parts[2])
		}
	}
	return limits
}

// tighten lowers least to what a cgroup, or any above it, has left. A container
// may see only the top of the path, so a missing directory is passed over.
func (h *hierarchy) tighten(least *Limit, root fs.FS, boot, group string) {
	for group = path.Clean("/" + group); ; group = path.Dir(group) {
		dir := path.Join(h.mount, group)
		if free, ok := h.free(root, dir); ok && (least.Pool == 0 || free < least.Free) {
			*least = Limit{poolNamed(boot + identity(root, dir)), free}
		}
		if group == "/" {
			return
		}
	}
}

func (h *hierarchy) free(root fs.FS, dir string) (int, bool) {
	limit, err := strconv.Atoi(text(root, path.Join(dir, h.limit)))
	if err != nil || limit >= unlimited {
		return 0, false
	}
	used, _ := strconv.Atoi(text(root, path.Join(dir, h.usage)))
	stat := text(root, path.Join(dir, "memory.stat"))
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

// text returns a file's contents, or nothing.
func text(root fs.FS, name string) string {
	data, _ := fs.ReadFile(root, name)
	return strings.TrimSpace(string(data))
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
	kib, _ := field(text(os.DirFS("/"), "proc/meminfo"), "SwapFree:")
	return kib << 10
}

// addressSpace returns how much more the process may map, by ulimit -v and -d.
func addressSpace() int {
	left := unlimited
	for resource, name := range map[int]string{syscall.RLIMIT_AS: "VmSize:", syscall.RLIMIT_DATA: "VmData:"} {
		var limit syscall.Rlimit
		if syscall.Getrlimit(resource, &limit) == nil && limit.Cur < unlimited {
			kib, _ := field(text(os.DirFS("/"), "proc/self/status"), name)
			left = min(left, int(limit.Cur)-kib<<10)
		}
	}
	return left
}
