package mpio

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/tests/jobtest"
)

// folderVariable gives a job's ranks the folder of the test that started them.
const folderVariable = "MPIO_TEST_FOLDER"

// inFolder returns a job, and a folder that is the same in the test and in its ranks.
func inFolder(t *testing.T, ranks int) (jobtest.Job, string) {
	dir := os.Getenv(folderVariable)
	if dir == "" {
		dir = t.TempDir()
	}
	return jobtest.Job{Ranks: ranks, Env: []string{folderVariable + "=" + dir}}, dir
}

// mustNotFit writes 6 MiB in each way, where path holds "012" and has room for less.
func mustNotFit(c *mpi.Comm, path string, kind error) {
	for _, rows := range []int{1, 1024} {
		f := ok(Create(c, path))
		box, mem := columns(c, rows, 6<<20/rows)
		must.ErrorIs(f.WriteBox(0, box, mpi.Whole(mem)), kind)
		must.ErrorIs(f.Close(), kind)
		mustHoldOnly(path, "012")
	}
}

func TestOneRankMayWriteNoMore(t *testing.T) {
	job, dir := inFolder(t, 3)
	job.Run(t, func(c *mpi.Comm) error {
		must.NoError(save(c, dir+"/data"))
		if c.Rank() == 2 {
			must.NoError(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: 1 << 20}))
		}
		mustNotFit(c, dir+"/data", syscall.EFBIG)
		return nil
	})
}

// The job's one process has a small tmpfs in a mount namespace of its own, and ranks that are goroutines.
func TestAFullDisk(t *testing.T) {
	job, dir := inFolder(t, 1)
	job.Wrap = []string{"unshare", "--map-root-user", "--mount", "sh", "-c", `mount -t tmpfs -o size=2m none "$0" && exec "$@"`, dir}
	if !jobtest.IsRank() {
		if out, err := exec.Command(job.Wrap[0], append(job.Wrap[1:], "true")...).CombinedOutput(); err != nil {
			t.Skipf("cannot mount a tmpfs: %v: %s", err, out)
		}
	}
	job.Run(t, func(*mpi.Comm) error {
		for hosts := 1; hosts <= 2; hosts++ {
			runOn(t, 3, hosts, func(c *mpi.Comm) {
				must.NoError(save(c, dir+"/data"))
				mustNotFit(c, dir+"/data", syscall.ENOSPC)
			})
		}
		must.ErrorIs(os.WriteFile(dir+"/filler", make([]byte, 2<<20), 0o600), syscall.ENOSPC)
		runOn(t, 3, 1, func(c *mpi.Comm) { must.ErrorIs(save(c, dir+"/data"), syscall.ENOSPC) })
		must.NoError(os.Remove(dir + "/filler"))
		mustHoldOnly(dir+"/data", "012")
		return nil
	})
}

func TestWhatTheUserMayNotTouch(t *testing.T) {
	const nobody = 65534
	job, dir := inFolder(t, 3)
	if !jobtest.IsRank() {
		require.NoError(t, os.Chmod(dir, 0o777))
		require.NoError(t, os.Mkdir(dir+"/shut", 0o555))
		require.NoError(t, os.WriteFile(dir+"/protected", []byte("old"), 0o444))
		require.NoError(t, os.WriteFile(dir+"/secret", nil, 0))
		require.NoError(t, os.WriteFile(filepath.Join(dir, draftName("data")), nil, 0o444))
	}
	job.Run(t, func(c *mpi.Comm) error {
		t.Chdir(dir)
		if os.Getuid() == 0 {
			must.NoError(syscall.Setuid(nobody))
		}
		must.ErrorIs(save(c, "shut/data"), fs.ErrPermission)
		must.ErrorIs(save(c, "protected"), fs.ErrPermission)
		_, err := Open(c, "secret")
		must.ErrorIs(err, fs.ErrPermission)
		return save(c, "data")
	})
	require.Equal(t, []string{"data", "protected", "secret", "shut"}, names(dir))
	require.Equal(t, "old", string(ok(os.ReadFile(dir+"/protected"))))

	owner := ok(os.Stat(dir + "/data")).Sys().(*syscall.Stat_t).Uid
	runOn(t, 1, 1, func(c *mpi.Comm) { must.NoError(save(c, dir+"/data")) })
	require.Equal(t, owner, ok(os.Stat(dir+"/data")).Sys().(*syscall.Stat_t).Uid)
}

func TestARelativePathFromDifferentDirectories(t *testing.T) {
	job, dir := inFolder(t, 2)
	job.Run(t, func(c *mpi.Comm) error {
		own := fmt.Sprint(dir, "/", c.Rank())
		must.NoError(os.Mkdir(own, 0o700))
		t.Chdir(own)
		mustFail(save(c, "data"), mpi.ErrArg, "one working directory")
		must.Empty(names("."))
		return save(c, "../data")
	})
	require.Equal(t, "01", string(ok(os.ReadFile(dir+"/data"))))
}

// The bytes between ranks of one host take no system call that is counted.
func TestShortRowsTakeFewCalls(t *testing.T) {
	const windows = 12
	calls := func() (n int) {
		stats, err := os.ReadFile("/proc/self/io")
		if err != nil {
			t.Skip(err)
		}
		var reads, writes int
		ok(fmt.Sscanf(string(stats[strings.Index(string(stats), "syscr"):]), "syscr: %d\nsyscw: %d", &reads, &writes))
		return reads + writes
	}
	path, before := filepath.Join(t.TempDir(), "data"), calls()
	runOn(t, 4, 1, func(c *mpi.Comm) {
		f := ok(Create(c, path))
		box, mem := columns(c, windows*windowBytes/256, 256)
		must.NoError(f.WriteBox(0, box, mpi.Whole(mem)))
		must.NoError(f.ReadBox(mpi.Whole(mem), 0, box))
		must.NoError(f.Close())
	})
	require.Less(t, calls()-before, 300, "there are %d rows", 4*windows*windowBytes/256)
}
