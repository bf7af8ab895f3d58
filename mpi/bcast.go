package mpi

import (
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi/internal/coll"
)

// Barrier returns once every rank has called it (MPI_Barrier).
func (c *Comm) Barrier() error {
	if b := c.fastPath(); b != nil {
		return c.explain("Barrier", b.Barrier())
	}
	return newCollective[byte](c, "Barrier", coll.Barrier, nil, nil).do()
}

// Ibarrier starts a [Comm.Barrier] (MPI_Ibarrier).
func (c *Comm) Ibarrier() Request {
	return newCollective[byte](c, "Ibarrier", coll.Barrier, nil, nil).start()
}

// Bcast copies the root's buf to every other rank's, which is as long (MPI_Bcast).
func Bcast[T any](c *Comm, buf []T, root int) error { return bcast(c, "Bcast", buf, root) }

func bcast[T any](c *Comm, name string, buf []T, root int) error {
	b, elem, mem := c.fastPath(), layout.For[T](), layout.Bytes(buf)
	if b.Bcasts(len(mem)) && elem != nil && uint(root) < uint(c.Size()) {
		return c.explain(name, b.Bcast(mem, elem, root))
	}
	return bcasting(c, name, Whole(buf), root).do()
}

// Ibcast starts a [Bcast] (MPI_Ibcast).
func Ibcast[T any](c *Comm, buf []T, root int) Request {
	return bcasting(c, "Ibcast", Whole(buf), root).start()
}

// BcastView is [Bcast] of a view (MPI_Bcast with a derived datatype). Other ranks
// may pass other views, or call Bcast. A view with gaps goes through a packed copy.
func BcastView(c *Comm, buf View, root int) error { return bcasting(c, "BcastView", buf, root).do() }

// IbcastView starts a [BcastView] (MPI_Ibcast with a derived datatype).
func IbcastView(c *Comm, buf View, root int) Request {
	return bcasting(c, "IbcastView", buf, root).start()
}

func bcasting(c *Comm, name string, v View, root int) collective {
	mem, dense := v.buffer().Contiguous()
	x := newCollective(c, name, coll.Bcast, mem, nil)
	if x.Elem = v.buffer().Item(); x.err == nil {
		x.err = v.err()
	}
	if !dense {
		x.Gapped = *v.buffer()
	}
	x.rooted(root)
	return x
}
