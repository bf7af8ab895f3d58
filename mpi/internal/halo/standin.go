package halo

import (
	"bytes"
	"errors"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/mpi/internal/coll"
	"github.com/nempi/nempi/mpi/internal/core"
)

// exchange sends out[r] to rank r, and returns what was sent to this rank, by sender.
func exchange[T any](c *core.Comm, name string, out map[int][]T) (map[int][]T, error) {
	type item struct {
		to    int
		value T
	}
	var items []item
	for to, values := range out {
		for _, v := range values {
			items = append(items, item{to + 1, v})
		}
	}
	in := map[int][]T{}
	for ; ; items = items[min(1, len(items)):] {
		var mine item
		if len(items) > 0 {
			mine = items[0]
		}
		all, err := coll.AllgatherValue(c, name, mine)
		more := false
		for from, it := range all {
			more = more || it.to > 0
			if it.to == c.PointToPoint().Rank()+1 {
				in[from] = append(in[from], it.value)
			}
		}
		if err != nil || !more {
			return in, err
		}
	}
}

// firstFailure returns the lowest rank that has an error, or -1, with its text and kind.
func firstFailure(c *core.Comm, name string, own error) (rank int, text string, kind, err error) {
	kinds := []error{errs.Arg, errs.PointerType, errs.TypeMismatch}
	var mine struct {
		kind int
		text [256]byte
	}
	for i, kind := range kinds {
		if errors.Is(own, kind) {
			mine.kind = i + 1
			copy(mine.text[:], own.Error())
		}
	}
	all, err := coll.AllgatherValue(c, name, mine)
	for rank, f := range all {
		if f.kind > 0 && err == nil {
			return rank, string(bytes.TrimRight(f.text[:], "\x00")), kinds[f.kind-1], nil
		}
	}
	return -1, "", nil, err
}
