// Package libmpi tests the C library with C, Fortran and Python programs: those in
// testdata, and Debian's NetPIPE and ScaLAPACK testers.
//
//	LIBMPI_PYTHON=python3 go test -tags libmpi ./tests/libmpi
//
// The tests need Linux and Debian's gcc, gfortran, libmpich-dev, netpipe-mpich2 and
// scalapack-mpi-test, and in LIBMPI_PYTHON a Python whose mpi4py was built for MPICH.
// A test that lacks one is skipped, or fails if LIBMPI_TESTS is "required".
package libmpi
