// Package memlimit finds out how much more memory this process can take before
// the system kills something.
package memlimit

import "hash/fnv"

// unlimited is below what version 1 of cgroups shows for no limit, and above any real one.
const unlimited = 1 << 60

// A Kind is a kind of pool that a process draws its memory from.
type Kind int

// The kinds.
const (
	Machine Kind = iota
	Cgroup       // the one, of the process's own and those above it, with the least left
	kinds
)

func (k Kind) String() string { return [kinds]string{"host", "cgroup"}[k] }

// A Limit is what one pool has left. It holds no pointers, so ranks can exchange theirs.
type Limit struct {
	Pool uint64 // the same in every process that shares the pool; 0 if there is no limit, or none is known
	Free int    // in bytes
}

// Limits holds a Limit of each Kind.
type Limits [kinds]Limit

// Least returns what the pool with the least has left, and its kind.
func (l Limits) Least() (free int, kind Kind) {
	free = unlimited
	for k, limit := range l {
		if limit.Pool != 0 && limit.Free < free {
			free, kind = limit.Free, Kind(k)
		}
	}
	return free, kind
}

func poolNamed(name string) uint64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(name)) // a hash never fails
	return h.Sum64() | 1
}
