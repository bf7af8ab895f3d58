//go:build libmpi

package libmpi

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/tests/jobtest"
)

// built holds the library and the programs while the tests run.
var built string

func TestMain(m *testing.M) {
	var err error
	if built, err = os.MkdirTemp("", "libmpi-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(built) //nolint:errcheck // the tests are over
	jobtest.Main(m)
}

func lacking(t *testing.T, what string) {
	t.Helper()
	if os.Getenv("LIBMPI_TESTS") == "required" {
		t.Fatal("needs " + what)
	}
	t.Skip("needs " + what)
}

// installed returns the file that matches a pattern.
func installed(t *testing.T, debianPackage, pattern string) string {
	t.Helper()
	paths, _ := filepath.Glob(pattern)
	if len(paths) == 0 {
		lacking(t, pattern+", from the package "+debianPackage)
	}
	return paths[0]
}

// include returns the directory of the header that the library is built with.
func include(t *testing.T) string {
	t.Helper()
	if dir := os.Getenv("MPI_INCLUDE"); dir != "" {
		return dir
	}
	return filepath.Dir(installed(t, "libmpich-dev", "/usr/include/*/mpich/mpi.h"))
}

func python(t *testing.T) string {
	t.Helper()
	path := os.Getenv("LIBMPI_PYTHON")
	if path == "" {
		lacking(t, "a Python with mpi4py, in LIBMPI_PYTHON")
	}
	return path
}

func source(t *testing.T, path string) string {
	t.Helper()
	path, err := filepath.Abs(path)
	require.NoError(t, err)
	return path
}

// builds holds, for each file in built, a func() error that makes it once.
var builds sync.Map

// build runs a command in built, unless it has been run, and returns the file that it writes there.
func build(t *testing.T, file string, command ...string) string {
	t.Helper()
	jobtest.SkipIfShort(t)
	once, _ := builds.LoadOrStore(file, sync.OnceValue(func() error {
		cmd := exec.Command(command[0], command[1:]...)
		cmd.Dir = built
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("building %s: %w\n%s", file, err, output)
		}
		return nil
	}))
	require.NoError(t, once.(func() error)())
	return filepath.Join(built, file)
}

func library(t *testing.T) string {
	t.Helper()
	installed(t, "gcc", "/usr/bin/gcc")
	include(t)
	return build(t, "libmpi.so.12", source(t, "../../mpi/libmpi/build"))
}

// compiled returns the executable of a C program in testdata. It is linked with no other MPI, and binds every symbol at load.
func compiled(t *testing.T, name string) string {
	t.Helper()
	return build(t, name, "gcc", "-g", "-w", "-pthread", "-I", include(t), "-o", name, source(t, "testdata/"+name+".c"),
		library(t), "-Wl,-z,now,-rpath,"+built)
}

// onLibrary returns the job in which a program that was linked with Debian's MPICH loads the library instead.
// mpirun can start MPICH's ranks too, so a program that passed on the wrong library would otherwise go unnoticed.
func onLibrary(t *testing.T, program string) jobtest.Job {
	t.Helper()
	job := jobtest.Job{Env: []string{"LD_LIBRARY_PATH=" + filepath.Dir(library(t))}}
	ldd := exec.Command("ldd", program)
	ldd.Env = append(os.Environ(), job.Env...)
	loaded, err := ldd.Output()
	require.NoError(t, err)
	require.Contains(t, string(loaded), "libmpich.so.12 => "+built)
	return job
}

// on returns mpirun's arguments for some ranks of a command.
func on(ranks int, command ...string) []string {
	return append([]string{"-n", strconv.Itoa(ranks)}, command...)
}

// pythonOn returns mpirun's arguments for some ranks of Python.
func pythonOn(t *testing.T, ranks int, args ...string) []string {
	t.Helper()
	return append(on(ranks, "-x", "LD_PRELOAD="+library(t), python(t)), args...)
}

// passes runs a job that must say so, and nothing else.
func passes(t *testing.T, job jobtest.Job, args ...string) {
	t.Helper()
	job.Env = append(job.Env, "NEMPI_STALL=0") // a busy machine's stall is no failure, and a hang is still reported
	result := job.Mpirun(t, args...)
	if result != (jobtest.Result{Stdout: "passed\n"}) {
		t.Fatalf("status %d\n%s%s", result.Status, result.Stdout, result.Stderr)
	}
}

// everyWay runs a job in shared memory, over TCP and TLS, and under -check.
func everyWay(t *testing.T, args func(t *testing.T) []string) {
	t.Run("shm", func(t *testing.T) {
		t.Parallel()
		passes(t, jobtest.Job{}, args(t)...)
	})
	t.Run("tcp", func(t *testing.T) {
		t.Parallel()
		passes(t, jobtest.Job{Env: []string{"NEMPI_TRANSPORT=tcp"}}, args(t)...)
	})
	t.Run("tls", func(t *testing.T) {
		t.Parallel()
		passes(t, jobtest.Job{Env: []string{"NEMPI_TRANSPORT=tcp", "NEMPI_ENCRYPT=on"}}, args(t)...)
	})
	t.Run("check", func(t *testing.T) {
		t.Parallel()
		passes(t, jobtest.Job{}, append([]string{"-check"}, args(t)...)...)
	})
}
