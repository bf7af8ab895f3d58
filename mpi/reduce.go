package mpi

import (
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi/internal/coll"
	"github.com/nempi/nempi/mpi/internal/shmcoll"
)

// Reduce combines every rank's src in rank order, into the root's dst
// (MPI_Reduce). dst may be src, and is ignored on the other ranks.
func Reduce[T any](c *Comm, dst, src []T, op Op[T], root int) error {
	x := reducingTo(c, "Reduce", dst, src, op, root)
	return doWith(&x, op)
}

// Ireduce starts a [Reduce] (MPI_Ireduce).
func Ireduce[T any](c *Comm, dst, src []T, op Op[T], root int) Request {
	x := reducingTo(c, "Ireduce", dst, src, op, root)
	return startWith(&x, op)
}

// Allreduce combines every rank's src in rank order, into every rank's dst
// (MPI_Allreduce). dst may be src.
func Allreduce[T any](c *Comm, dst, src []T, op Op[T]) error {
	return allreduce(c, "Allreduce", dst, src, op)
}

func allreduce[T any](c *Comm, name string, dst, src []T, op Op[T]) error {
	b, elem, mem := c.fastPath(), layout.For[T](), layout.Bytes(src)
	if elem != nil && op != nil && len(dst) == len(src) && b.Reduces(len(mem), elem.Size()) && sameOrApart(layout.Bytes(dst), mem) {
		return c.explain(name, shmcoll.Reduce(b, dst, src, op, elem, shmcoll.Everyone))
	}
	x := reducing(c, name, coll.Reduce, dst, src, op)
	return doWith(&x, op)
}

// Iallreduce starts an [Allreduce] (MPI_Iallreduce).
func Iallreduce[T any](c *Comm, dst, src []T, op Op[T]) Request {
	x := reducing(c, "Iallreduce", coll.Reduce, dst, src, op)
	return startWith(&x, op)
}

// Scan combines the src of ranks 0 to r, into rank r's dst (MPI_Scan). dst may be src.
func Scan[T any](c *Comm, dst, src []T, op Op[T]) error {
	x := reducing(c, "Scan", coll.Scan, dst, src, op)
	return doWith(&x, op)
}

// Iscan starts a [Scan] (MPI_Iscan).
func Iscan[T any](c *Comm, dst, src []T, op Op[T]) Request {
	x := reducing(c, "Iscan", coll.Scan, dst, src, op)
	return startWith(&x, op)
}

// Exscan combines the src of ranks 0 to r-1, into rank r's dst (MPI_Exscan). It
// leaves rank 0's dst alone. dst may be src.
func Exscan[T any](c *Comm, dst, src []T, op Op[T]) error {
	x := reducing(c, "Exscan", coll.Exscan, dst, src, op)
	return doWith(&x, op)
}

// Iexscan starts an [Exscan] (MPI_Iexscan).
func Iexscan[T any](c *Comm, dst, src []T, op Op[T]) Request {
	x := reducing(c, "Iexscan", coll.Exscan, dst, src, op)
	return startWith(&x, op)
}

// ReduceScatterBlock combines every rank's src, and puts block r of the result in
// rank r's dst (MPI_Reduce_scatter_block). src has a block as long as dst for
// each rank. dst may be its first block, or this rank's own.
func ReduceScatterBlock[T any](c *Comm, dst, src []T, op Op[T]) error {
	x := reduceScattering(c, "ReduceScatterBlock", dst, src, op)
	return doWith(&x, op)
}

// IreduceScatterBlock starts a [ReduceScatterBlock] (MPI_Ireduce_scatter_block).
func IreduceScatterBlock[T any](c *Comm, dst, src []T, op Op[T]) Request {
	x := reduceScattering(c, "IreduceScatterBlock", dst, src, op)
	return startWith(&x, op)
}

func newReduction[T any](c *Comm, name string, kind coll.Kind, dst, src []T, op Op[T]) collective {
	x := newCollective(c, name, kind, dst, src)
	if op == nil {
		x.refuse("the Op is nil")
	}
	return x
}

// twins checks a dst that takes a result as long as src.
func (x *collective) twins(dstLength, srcLength int) {
	if dstLength != srcLength {
		x.refuse("dst has %d elements, and src %d", dstLength, srcLength)
	} else if !sameOrApart(x.Dst.Mem, x.Src.Mem) {
		x.refuse("dst overlaps src, and is not the same slice")
	}
}

func reducing[T any](c *Comm, name string, kind coll.Kind, dst, src []T, op Op[T]) collective {
	x := newReduction(c, name, kind, dst, src, op)
	x.twins(len(dst), len(src))
	return x
}

func reducingTo[T any](c *Comm, name string, dst, src []T, op Op[T], root int) collective {
	x := newReduction(c, name, coll.Reduce, dst, src, op)
	if x.rooted(root) {
		x.twins(len(dst), len(src))
	} else {
		x.Dst.Mem = nil
	}
	return x
}

func reduceScattering[T any](c *Comm, name string, dst, src []T, op Op[T]) collective {
	x := newReduction(c, name, coll.ReduceScatter, dst, src, op)
	x.divide(&x.Src, "src", len(src), len(dst))
	if !sameOrApart(x.Dst.Mem, x.Src.Mem) {
		x.apartOrOwn(x.Dst.Mem, &x.Src)
	}
	return x
}
