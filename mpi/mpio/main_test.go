package mpio

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/coll/colltest"
	"github.com/nempi/nempi/mpi/internal/core"
	"github.com/nempi/nempi/tests/jobtest"
)

var (
	must     = jobtest.Must
	mustFail = jobtest.MustFail
)

func TestMain(m *testing.M) { jobtest.Main(m) }

// runOn calls main on ranks that are spread over that many hosts. None may fail or warn.
func runOn(t *testing.T, ranks, hosts int, main func(c *mpi.Comm)) {
	t.Helper()
	job := core.Local{Size: ranks}
	for rank := range ranks {
		job.Hosts = append(job.Hosts, rank*hosts/ranks)
	}
	colltest.Run(t, job, func(c *core.Comm) { main((*mpi.Comm)(c)) })
}

// withOld runs three ranks on one host and on two, each time with a folder that has
// only path, which holds "old". They must leave it so, but for holding want.
func withOld(t *testing.T, want string, main func(c *mpi.Comm, path string)) {
	t.Helper()
	for hosts := 1; hosts <= 2; hosts++ {
		path := filepath.Join(t.TempDir(), "data")
		require.NoError(t, os.WriteFile(path, []byte("old"), 0o600))
		runOn(t, 3, hosts, func(c *mpi.Comm) { main(c, path) })
		mustHoldOnly(path, want)
	}
}

func mustHoldOnly(path, want string) {
	must.Equal([]string{filepath.Base(path)}, names(filepath.Dir(path)))
	must.Equal(want, string(ok(os.ReadFile(path))))
}

func names(folder string) (all []string) {
	for _, entry := range ok(os.ReadDir(folder)) {
		all = append(all, entry.Name())
	}
	return all
}

func ok[T any](v T, err error) T {
	must.NoError(err)
	return v
}

// writeRanks writes a digit from each rank, so that three make "012".
func writeRanks(c *mpi.Comm, f *File) error {
	_, err := f.WriteOrdered(0, mpi.Whole([]byte{'0' + byte(c.Rank())}))
	return err
}

// save replaces path with what writeRanks writes.
func save(c *mpi.Comm, path string) error {
	f, err := Create(c, path)
	if err != nil {
		return err
	}
	_ = writeRanks(c, f) // Close returns its error
	return f.Close()
}

// columns returns a rank's share of the columns of an array of bytes.
func columns(c *mpi.Comm, rows, cols int) (Box, []byte) {
	lo, hi := mpi.Block(cols, c.Size(), c.Rank())
	return Box{Global: []int{rows, cols}, Start: []int{0, lo}, Shape: []int{rows, hi - lo}}, make([]byte, rows*(hi-lo))
}
