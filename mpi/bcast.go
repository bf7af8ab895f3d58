package mpi

import (
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi/internal/spec"
)

// Barrier returns once every rank has called it (MPI_Barrier).
func (c *Comm) Barrier() error {
	if done, err := tryFastPath[byte](c, "Barrier", spec.Barrier, nil, nil, 0, nil, spec.Everyone); done {
		return err
	}
	return begin(c, "Barrier", spec.Barrier, layout.Byte).do()
}

// Ibarrier starts a [Comm.Barrier] (MPI_Ibarrier).
func (c *Comm) Ibarrier() Request { return begin(c, "Ibarrier", spec.Barrier, layout.Byte).start() }

// Bcast copies the root's buf to every other rank's buf, which must have the same length
// (MPI_Bcast).
func Bcast[T any](c *Comm, buf []T, root int) error { return bcast(c, "Bcast", buf, root) }

func bcast[T any](c *Comm, name string, buf []T, root int) error {
	if done, err := tryFastPath(c, name, spec.Bcast, buf, buf, len(buf), nil, root); done {
		return err
	}
	return newBcast(c, name, buf, root).do()
}

// Ibcast starts a [Bcast] (MPI_Ibcast).
func Ibcast[T any](c *Comm, buf []T, root int) Request {
	return newBcast(c, "Ibcast", buf, root).start()
}

// BcastView is [Bcast] of a view (MPI_Bcast with a derived datatype). Other ranks may
// pass views with other layouts, or call Bcast.
func BcastView(c *Comm, buf View, root int) error {
	return newBcastView(c, "BcastView", buf, root).do()
}

// IbcastView starts a [BcastView] (MPI_Ibcast with a derived datatype).
func IbcastView(c *Comm, buf View, root int) Request {
	return newBcastView(c, "IbcastView", buf, root).start()
}

func newBcast[T any](c *Comm, name string, buf []T, root int) collective {
	x := beginSlices(c, name, spec.Bcast, buf, nil)
	x.rooted(root)
	return x
}

func newBcastView(c *Comm, name string, buf View, root int) collective {
	x := begin(c, name, spec.Bcast, layout.Byte)
	x.view(&x.Dst, &buf)
	x.rooted(root)
	return x
}
