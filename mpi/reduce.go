package mpi

import "github.com/nempi/nempi/mpi/internal/spec"

// Reduce combines every rank's src in rank order, into the root's dst
// (MPI_Reduce). dst may be src, and is ignored on the other ranks.
func Reduce[T any](c *Comm, dst, src []T, op Op[T], root int) error {
	if done, err := tryFastPath(c, "Reduce", spec.Reduce, dst, src, len(src), op, root); done {
		return err
	}
	return newReduce(c, "Reduce", dst, src, op, root).do()
}

// Ireduce starts a [Reduce] (MPI_Ireduce).
func Ireduce[T any](c *Comm, dst, src []T, op Op[T], root int) Request {
	return newReduce(c, "Ireduce", dst, src, op, root).start()
}

// Allreduce combines every rank's src in rank order, into every rank's dst
// (MPI_Allreduce). dst may be src.
func Allreduce[T any](c *Comm, dst, src []T, op Op[T]) error {
	return reduce(c, "Allreduce", spec.Allreduce, dst, src, op)
}

// Iallreduce starts an [Allreduce] (MPI_Iallreduce).
func Iallreduce[T any](c *Comm, dst, src []T, op Op[T]) Request {
	return newRootlessReduction(c, "Iallreduce", spec.Allreduce, dst, src, op).start()
}

// Scan combines the src of ranks 0 to r, into rank r's dst (MPI_Scan). dst may be src.
func Scan[T any](c *Comm, dst, src []T, op Op[T]) error {
	return reduce(c, "Scan", spec.Scan, dst, src, op)
}

// Iscan starts a [Scan] (MPI_Iscan).
func Iscan[T any](c *Comm, dst, src []T, op Op[T]) Request {
	return newRootlessReduction(c, "Iscan", spec.Scan, dst, src, op).start()
}

// Exscan combines the src of ranks 0 to r-1, into rank r's dst (MPI_Exscan). It
// leaves rank 0's dst alone. dst may be src.
func Exscan[T any](c *Comm, dst, src []T, op Op[T]) error {
	return reduce(c, "Exscan", spec.Exscan, dst, src, op)
}

// Iexscan starts an [Exscan] (MPI_Iexscan).
func Iexscan[T any](c *Comm, dst, src []T, op Op[T]) Request {
	return newRootlessReduction(c, "Iexscan", spec.Exscan, dst, src, op).start()
}

// ReduceScatterBlock combines every rank's src, and puts block r of the result in rank
// r's dst (MPI_Reduce_scatter_block). src has a block as long as dst for each rank. To
// work in place, pass as dst the first block of src, or this rank's own block.
func ReduceScatterBlock[T any](c *Comm, dst, src []T, op Op[T]) error {
	return newReduceScatterBlock(c, "ReduceScatterBlock", dst, src, op).do()
}

// IreduceScatterBlock starts a [ReduceScatterBlock] (MPI_Ireduce_scatter_block).
func IreduceScatterBlock[T any](c *Comm, dst, src []T, op Op[T]) Request {
	return newReduceScatterBlock(c, "IreduceScatterBlock", dst, src, op).start()
}

// ReduceScatter is [ReduceScatterBlock] of counts[r] elements for rank r, which lie
// one after the other in src (MPI_Reduce_scatter). dst is as long as this rank's count.
// To work in place, let it start where src does, or be this rank's own part of src.
func ReduceScatter[T any](c *Comm, dst, src []T, counts []int, op Op[T]) error {
	return newReduceScatter(c, "ReduceScatter", dst, src, counts, op).do()
}

// IreduceScatter starts a [ReduceScatter] (MPI_Ireduce_scatter). It copies counts.
func IreduceScatter[T any](c *Comm, dst, src []T, counts []int, op Op[T]) Request {
	return newReduceScatter(c, "IreduceScatter", dst, src, counts, op).start()
}

func beginReduction[T any](c *Comm, name string, kind spec.Kind, dst, src []T, op Op[T]) collective {
	x := beginSlices(c, name, kind, dst, src)
	if op == nil {
		x.refuse("the Op is nil")
	} else {
		x.Op, x.Predefined = spec.OpOn[T](op), predefined(op)
	}
	return x
}

// checkResult checks a dst that takes a result as long as src.
func (x *collective) checkResult(dstLength, srcLength int) {
	if dstLength != srcLength {
		x.refuse("dst has %d elements, and src %d", dstLength, srcLength)
	} else if !sameOrApart(x.Dst.Mem, x.Src.Mem) {
		x.refuse("dst overlaps src, and is not the same slice")
	}
}

// reduce runs a reduction that has no root, and whose result is as long as src.
func reduce[T any](c *Comm, name string, kind spec.Kind, dst, src []T, op Op[T]) error {
	if done, err := tryFastPath(c, name, kind, dst, src, len(src), op, spec.Everyone); done {
		return err
	}
	return newRootlessReduction(c, name, kind, dst, src, op).do()
}

func newRootlessReduction[T any](c *Comm, name string, kind spec.Kind, dst, src []T, op Op[T]) collective {
	x := beginReduction(c, name, kind, dst, src, op)
	x.checkResult(len(dst), len(src))
	return x
}

func newReduce[T any](c *Comm, name string, dst, src []T, op Op[T], root int) collective {
	x := beginReduction(c, name, spec.Reduce, dst, src, op)
	if x.rooted(root) {
		x.checkResult(len(dst), len(src))
	} else {
		x.Dst.Set(nil)
	}
	return x
}

func newReduceScatterBlock[T any](c *Comm, name string, dst, src []T, op Op[T]) collective {
	x := beginReduction(c, name, spec.ReduceScatter, dst, src, op)
	x.divide(&x.Src, "src", len(src), len(dst))
	x.checkFirstOrOwn()
	return x
}

func newReduceScatter[T any](c *Comm, name string, dst, src []T, counts []int, op Op[T]) collective {
	x := beginReduction(c, name, spec.ReduceScatter, dst, src, op)
	x.Varied = true
	x.divideBy(&x.Src, "src", len(src), "counts", counts)
	x.checkOwnCount("dst", len(dst), counts)
	x.checkFirstOrOwn()
	return x
}

// checkFirstOrOwn checks that dst lies outside src, or starts with it, or is this rank's part of it.
func (x *collective) checkFirstOrOwn() {
	if !sameOrApart(x.Dst.Mem, x.Src.Mem) {
		x.checkApartOrOwn(x.Dst.Mem, &x.Src)
	}
}
