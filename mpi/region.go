package mpi

// Region marks a phase of the program in mpirun's -trace and -stats, from now until
// end is called (MPI_Pcontrol is the nearest). Without those flags it costs a few
// nanoseconds, and allocates nothing.
//
//	defer world.Region("solve")()
//
// It is not collective, and it does not matter which of a rank's communicators c is.
// Regions may nest, and overlap from several goroutines. Only the first call of end
// counts; if there is none, the region lasts until the rank ends. A name is cut after
// 200 bytes.
func (c *Comm) Region(name string) (end func()) {
	if c.exists() {
		if o := c.core().World().Observer(); o.WantsRegions() {
			return o.BeginRegion(name)
		}
	}
	return endNothing
}

func endNothing() {}
