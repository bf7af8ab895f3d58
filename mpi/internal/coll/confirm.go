package coll

import "github.com/nempi/nempi/mpi/internal/core"

// Confirm ends the making of something that other ranks will rely on. Whenever
// contexts end, it returns nil on every rank or on none.
//
// A collective that a context ends may still succeed on another rank. So a second one follows
// that no context ends: either all enter it, or the first has broken it for all. The ranks
// leave the first together, so only one that is stopped in that moment holds the others up.
func Confirm(c *core.Comm, name string) error {
	_, err := Sum(c, name, 0)
	if err == nil {
		_, err = Sum(c.Unbound(), name, 0)
	}
	return err
}
