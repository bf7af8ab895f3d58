package mpi

import (
	"fmt"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi/internal/observe"
	"github.com/nempi/nempi/mpi/internal/spec"
)

// GatherView puts rank r's src in the root's dst[r] (MPI_Gatherv with displacements and
// datatypes). The two views must match in length and element type, and may differ in
// layout. Other ranks may call [Gatherv], but not Gather. Only the root uses dst.
func GatherView(c *Comm, dst []View, src View, root int) error {
	return newGatherView(c, "GatherView", dst, src, root).do()
}

// IgatherView starts a [GatherView] (MPI_Igatherv). It copies the list of views.
func IgatherView(c *Comm, dst []View, src View, root int) Request {
	return newGatherView(c, "IgatherView", dst, src, root).start()
}

// ScatterView puts the root's src[r] in rank r's dst (MPI_Scatterv with displacements
// and datatypes). Views match as in [GatherView]. Other ranks may call [Scatterv], but
// not Scatter. Only the root uses src.
func ScatterView(c *Comm, dst View, src []View, root int) error {
	return newScatterView(c, "ScatterView", dst, src, root).do()
}

// IscatterView starts a [ScatterView] (MPI_Iscatterv). It copies the list of views.
func IscatterView(c *Comm, dst View, src []View, root int) Request {
	return newScatterView(c, "IscatterView", dst, src, root).start()
}

// AllgatherView puts rank r's src in every rank's dst[r] (MPI_Allgatherv with
// displacements and datatypes). Views match as in [GatherView]. src may be this rank's
// own view in dst. Other ranks may call [Allgatherv], but not Allgather.
func AllgatherView(c *Comm, dst []View, src View) error {
	return newAllgatherView(c, "AllgatherView", dst, src).do()
}

// IallgatherView starts an [AllgatherView] (MPI_Iallgatherv). It copies the list of views.
func IallgatherView(c *Comm, dst []View, src View) Request {
	return newAllgatherView(c, "IallgatherView", dst, src).start()
}

// AlltoallView sends src[r] to rank r, and receives dst[r] from rank r (MPI_Alltoallw).
// Views match as in [GatherView]. Other ranks may call [Alltoallv], but not Alltoall.
//
// The views in dst may not overlap each other, nor a view in src that is for another
// rank.
func AlltoallView(c *Comm, dst, src []View) error {
	return newAlltoallView(c, "AlltoallView", dst, src).do()
}

// IalltoallView starts an [AlltoallView] (MPI_Ialltoallw). It copies the lists of views.
func IalltoallView(c *Comm, dst, src []View) Request {
	return newAlltoallView(c, "IalltoallView", dst, src).start()
}

func newGatherView(c *Comm, name string, dst []View, src View, root int) collective {
	x := beginViews(c, name, spec.Gather)
	x.view(&x.Src, &src)
	if x.rooted(root) {
		x.views(&x.Dst, "dst", dst)
		x.checkOwnViews(root, 0)
	}
	return x
}

func newScatterView(c *Comm, name string, dst View, src []View, root int) collective {
	x := beginViews(c, name, spec.Scatter)
	x.view(&x.Dst, &dst)
	if x.rooted(root) {
		x.views(&x.Src, "src", src)
		x.checkOwnViews(0, root)
	}
	return x
}

func newAllgatherView(c *Comm, name string, dst []View, src View) collective {
	x := beginViews(c, name, spec.Allgather)
	x.view(&x.Src, &src)
	x.views(&x.Dst, "dst", dst)
	x.checkOwnViews(c.Rank(), 0)
	return x
}

func newAlltoallView(c *Comm, name string, dst, src []View) collective {
	x := beginViews(c, name, spec.Alltoall)
	x.views(&x.Dst, "dst", dst)
	x.views(&x.Src, "src", src)
	x.checkOwnViews(c.Rank(), c.Rank())
	return x
}

func beginViews(c *Comm, name string, kind spec.Kind) collective {
	x := begin(c, name, kind, layout.Byte)
	x.Varied = true
	return x
}

// view makes v the whole of p.
func (x *collective) view(p *spec.Parts, v *View) {
	if x.err == nil {
		x.err = v.err()
	}
	p.Views = append(p.Views, *v.buffer())
}

// views makes p a view for each rank.
func (x *collective) views(p *spec.Parts, name string, views []View) {
	if len(views) != x.comm.Size() {
		x.refuse("%s has %d views, and there are %d ranks", name, len(views), x.comm.Size())
	}
	for i := 0; i < len(views) && x.err == nil; i++ {
		x.view(p, &views[i])
		if x.err != nil {
			x.err = fmt.Errorf("%s[%d]: %w", name, i, x.err)
		}
	}
}

// checkOwnViews checks the views between which this rank's own part goes, and under -check that dst's do not overlap.
func (x *collective) checkOwnViews(inDst, inSrc int) {
	if x.err != nil {
		return
	}
	dst, src := &x.Dst.Views[inDst], &x.Src.Views[inSrc]
	switch {
	case dst.Size() != src.Size():
		x.refuse("this rank sends itself %d bytes, and expects %d", src.Size(), dst.Size())
	case !dst.Accepts(src.Item().Sig(), src.Size()):
		x.err = errs.New(ErrTypeMismatch, "this rank sends itself %s, and expects %s", src.Item().Name(), dst.Item().Name())
	case !dst.Gapped() && !src.Gapped() && !sameOrApart(dst.Span(), src.Span()):
		x.refuse("the view that this rank sends itself overlaps the one that takes it, and is not the same")
	case x.comm.core().World().Place().Settings.Check:
		if i, j, found := observe.Overlapping(x.Dst.Views); found {
			x.refuse("dst[%d] and dst[%d] overlap, so their bytes would depend on which is written last", i, j)
		}
	}
}
