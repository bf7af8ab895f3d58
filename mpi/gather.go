package mpi

import (
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi/internal/spec"
)

// Gather puts rank r's src in block r of the root's dst (MPI_Gather). Every src has the
// same length, and dst has a block of that length for each rank. To work in place, the
// root passes its own block of dst as src. dst is ignored on the other ranks.
func Gather[T any](c *Comm, dst, src []T, root int) error {
	if done, err := tryFastPath(c, "Gather", spec.Gather, dst, src, len(src), nil, root); done {
		return err
	}
	return newGather(c, "Gather", dst, src, root).do()
}

// Igather starts a [Gather] (MPI_Igather).
func Igather[T any](c *Comm, dst, src []T, root int) Request {
	return newGather(c, "Igather", dst, src, root).start()
}

// Gatherv is [Gather] of counts[r] elements from rank r, which lie one after
// the other in dst (MPI_Gatherv). Only the root uses counts.
func Gatherv[T any](c *Comm, dst []T, counts []int, src []T, root int) error {
	return newGatherv(c, "Gatherv", dst, counts, src, root).do()
}

// Igatherv starts a [Gatherv] (MPI_Igatherv). It copies counts.
func Igatherv[T any](c *Comm, dst []T, counts []int, src []T, root int) Request {
	return newGatherv(c, "Igatherv", dst, counts, src, root).start()
}

// Scatter puts block r of the root's src in rank r's dst (MPI_Scatter). Every dst has
// the same length, and src has a block of that length for each rank. To work in place,
// the root passes its own block of src as dst. src is ignored on the other ranks.
func Scatter[T any](c *Comm, dst, src []T, root int) error {
	if done, err := tryFastPath(c, "Scatter", spec.Scatter, dst, src, len(dst), nil, root); done {
		return err
	}
	return newScatter(c, "Scatter", dst, src, root).do()
}

// Iscatter starts a [Scatter] (MPI_Iscatter).
func Iscatter[T any](c *Comm, dst, src []T, root int) Request {
	return newScatter(c, "Iscatter", dst, src, root).start()
}

// Scatterv is [Scatter] of counts[r] elements to rank r, which lie one after
// the other in src (MPI_Scatterv). Only the root uses counts.
func Scatterv[T any](c *Comm, dst, src []T, counts []int, root int) error {
	return newScatterv(c, "Scatterv", dst, src, counts, root).do()
}

// Iscatterv starts a [Scatterv] (MPI_Iscatterv). It copies counts.
func Iscatterv[T any](c *Comm, dst, src []T, counts []int, root int) Request {
	return newScatterv(c, "Iscatterv", dst, src, counts, root).start()
}

// Allgather puts rank r's src in block r of every rank's dst (MPI_Allgather). Every src
// has the same length, and dst has a block of that length for each rank. To work in
// place, a rank passes its own block of dst as src.
func Allgather[T any](c *Comm, dst, src []T) error {
	if done, err := tryFastPath(c, "Allgather", spec.Allgather, dst, src, len(src), nil, spec.Everyone); done {
		return err
	}
	return newAllgather(c, "Allgather", dst, src).do()
}

// Iallgather starts an [Allgather] (MPI_Iallgather).
func Iallgather[T any](c *Comm, dst, src []T) Request {
	return newAllgather(c, "Iallgather", dst, src).start()
}

// Allgatherv is [Allgather] of counts[r] elements from rank r, which lie one
// after the other in dst (MPI_Allgatherv).
func Allgatherv[T any](c *Comm, dst []T, counts []int, src []T) error {
	return newAllgatherv(c, "Allgatherv", dst, counts, src).do()
}

// Iallgatherv starts an [Allgatherv] (MPI_Iallgatherv). It copies counts.
func Iallgatherv[T any](c *Comm, dst []T, counts []int, src []T) Request {
	return newAllgatherv(c, "Iallgatherv", dst, counts, src).start()
}

// Alltoall puts block j of rank i's src in block i of rank j's dst (MPI_Alltoall). dst
// and src each consist of Size equal blocks, and may not overlap.
func Alltoall[T any](c *Comm, dst, src []T) error {
	if done, err := tryFastPath(c, "Alltoall", spec.Alltoall, dst, src, len(src)/max(c.Size(), 1), nil, spec.Everyone); done {
		return err
	}
	return newAlltoall(c, "Alltoall", dst, src).do()
}

// Ialltoall starts an [Alltoall] (MPI_Ialltoall).
func Ialltoall[T any](c *Comm, dst, src []T) Request {
	return newAlltoall(c, "Ialltoall", dst, src).start()
}

// Alltoallv is [Alltoall] of sendCounts[r] elements to rank r, and recvCounts[r]
// from it (MPI_Alltoallv). The parts lie one after the other.
func Alltoallv[T any](c *Comm, dst []T, recvCounts []int, src []T, sendCounts []int) error {
	return newAlltoallv(c, "Alltoallv", dst, recvCounts, src, sendCounts).do()
}

// Ialltoallv starts an [Alltoallv] (MPI_Ialltoallv). It copies the counts.
func Ialltoallv[T any](c *Comm, dst []T, recvCounts []int, src []T, sendCounts []int) Request {
	return newAlltoallv(c, "Ialltoallv", dst, recvCounts, src, sendCounts).start()
}

func newGather[T any](c *Comm, name string, dst, src []T, root int) collective {
	x := beginSlices(c, name, spec.Gather, dst, src)
	if x.rooted(root) {
		x.checkGatherDst(len(dst), len(src))
	} else {
		x.Dst.Set(nil)
	}
	return x
}

func newGatherv[T any](c *Comm, name string, dst []T, counts []int, src []T, root int) collective {
	x := beginSlices(c, name, spec.Gather, dst, src)
	x.Varied = true
	if x.rooted(root) {
		x.checkGathervDst(len(dst), counts, len(src))
	} else {
		x.Dst.Set(nil)
	}
	return x
}

func newAllgather[T any](c *Comm, name string, dst, src []T) collective {
	x := beginSlices(c, name, spec.Allgather, dst, src)
	x.checkGatherDst(len(dst), len(src))
	return x
}

func newAllgatherv[T any](c *Comm, name string, dst []T, counts []int, src []T) collective {
	x := beginSlices(c, name, spec.Allgather, dst, src)
	x.Varied = true
	x.checkGathervDst(len(dst), counts, len(src))
	return x
}

// checkGatherDst checks a dst that takes a block as long as src from every rank.
func (x *collective) checkGatherDst(dstLength, srcLength int) {
	x.divide(&x.Dst, "dst", dstLength, srcLength)
	x.checkApartOrOwn(x.Src.Mem, &x.Dst)
}

// checkGathervDst checks a dst that takes parts of the given counts.
func (x *collective) checkGathervDst(dstLength int, counts []int, srcLength int) {
	x.divideBy(&x.Dst, "dst", dstLength, "counts", counts)
	x.checkOwnCount("src", srcLength, counts)
	x.checkApartOrOwn(x.Src.Mem, &x.Dst)
}

func newScatter[T any](c *Comm, name string, dst, src []T, root int) collective {
	x := beginSlices(c, name, spec.Scatter, dst, src)
	if x.rooted(root) {
		x.divide(&x.Src, "src", len(src), len(dst))
		x.checkApartOrOwn(x.Dst.Mem, &x.Src)
	} else {
		x.Src.Set(nil)
	}
	return x
}

func newScatterv[T any](c *Comm, name string, dst, src []T, counts []int, root int) collective {
	x := beginSlices(c, name, spec.Scatter, dst, src)
	x.Varied = true
	if x.rooted(root) {
		x.divideBy(&x.Src, "src", len(src), "counts", counts)
		x.checkOwnCount("dst", len(dst), counts)
		x.checkApartOrOwn(x.Dst.Mem, &x.Src)
	} else {
		x.Src.Set(nil)
	}
	return x
}

func beginAlltoall[T any](c *Comm, name string, dst, src []T) collective {
	x := beginSlices(c, name, spec.Alltoall, dst, src)
	if layout.Overlap(x.Dst.Mem, x.Src.Mem) {
		x.refuse("dst overlaps src; use a second slice")
	}
	return x
}

func newAlltoall[T any](c *Comm, name string, dst, src []T) collective {
	x, size := beginAlltoall(c, name, dst, src), max(c.Size(), 1)
	each := len(src) / size
	if each*size != len(src) {
		x.refuse("src has %d elements, which do not divide among %d ranks", len(src), size)
	}
	x.divide(&x.Dst, "dst", len(dst), each)
	x.Src.Block = x.Dst.Block
	return x
}

func newAlltoallv[T any](c *Comm, name string, dst []T, recvCounts []int, src []T, sendCounts []int) collective {
	x := beginAlltoall(c, name, dst, src)
	x.Varied = true
	x.divideBy(&x.Dst, "dst", len(dst), "recvCounts", recvCounts)
	x.divideBy(&x.Src, "src", len(src), "sendCounts", sendCounts)
	if me := c.Rank(); x.err == nil && recvCounts[me] != sendCounts[me] {
		x.refuse("this rank sends itself %d elements, and expects %d", sendCounts[me], recvCounts[me])
	}
	return x
}
