package mpio

import (
	"errors"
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

const nobody = 65534

func needRoot(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("only root can act as two users")
	}
}

// Root's draft of a file that all may write is first being written, and then litter.
func TestAnotherUsersDraft(t *testing.T) {
	needRoot(t)
	job, dir := inFolder(t, 2)
	if !jobtest.IsRank() {
		require.NoError(t, os.Chmod(dir, 0o777))
		require.NoError(t, os.WriteFile(dir+"/data", nil, 0o600))
		require.NoError(t, os.Chmod(dir+"/data", 0o666))
		require.NoError(t, os.WriteFile(filepath.Join(dir, draftName("private")), nil, 0o600))
	}
	job.Run(t, func(world *mpi.Comm) error {
		t.Chdir(dir)
		c := ok(world.Subset([]int{world.Rank()}, 0))
		if world.Rank() == 0 {
			f := ok(Create(c, "data"))
			must.NoError(errors.Join(world.Barrier(), world.Barrier()))
			f.draft.owned = false // so it stays, as after a kill
			return errors.Join(f.Discard(), world.Barrier())
		}
		must.NoError(errors.Join(syscall.Setuid(nobody), world.Barrier()))
		mustFail(save(c, "data"), fs.ErrExist, "being written")
		must.NoError(errors.Join(world.Barrier(), world.Barrier()))
		mustFail(save(c, "private"), fs.ErrPermission, "once no job is writing it")
		return save(c, "data")
	})
	require.Equal(t, []string{draftName("private"), "data"}, names(dir))
}

func TestAnotherUsersNameInAPublicFolder(t *testing.T) {
	needRoot(t)
	public, mine := t.TempDir(), filepath.Join(t.TempDir(), "data")
	require.NoError(t, os.Chmod(public, fs.ModeSticky|0o777))
	require.NoError(t, errors.Join(os.WriteFile(mine, []byte("old"), 0o600), os.WriteFile(public+"/file", nil, 0o666)))
	require.NoError(t, errors.Join(os.Symlink(mine, public+"/link"), os.Symlink("link", public+"/my-link")))
	require.NoError(t, errors.Join(os.Lchown(public+"/link", nobody, nobody), os.Lchown(public+"/file", nobody, nobody)))
	runOn(t, 3, 1, func(c *mpi.Comm) {
		for _, name := range []string{"/link", "/my-link", "/file"} {
			must.ErrorIs(save(c, public+name), fs.ErrPermission, name)
		}
	})
	mustHoldOnly(mine, "old")

	require.NoError(t, os.Lchown(public+"/link", 0, 0))
	runOn(t, 3, 1, func(c *mpi.Comm) { must.NoError(save(c, public+"/my-link")) })
	mustHoldOnly(mine, "012")
}

func TestWhatTheUserMayNotTouch(t *testing.T) {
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
	const chunks = 12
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
		box, mem := columns(c, chunks*chunkBytes/256, 256)
		must.NoError(f.WriteBox(0, box, mpi.Whole(mem)))
		must.NoError(f.ReadBox(mpi.Whole(mem), 0, box))
		must.NoError(f.Close())
	})
	require.Less(t, calls()-before, 300, "there are %d rows", 4*chunks*chunkBytes/256)
}

// The link in /dev/fd to a removed file reads "NAME (deleted)", which is no file's name, or another's.
func TestALinkToAFileWithNoName(t *testing.T) {
	path := filepath.Join(t.TempDir(), "data")
	file := ok(os.Create(path))
	defer func() { require.NoError(t, file.Close()) }()
	require.NoError(t, os.Remove(path))
	refuse := func(c *mpi.Comm) { mustFail(save(c, fmt.Sprint("/dev/fd/", file.Fd())), mpi.ErrArg, "no name") }

	runOn(t, 2, 1, refuse)
	require.Empty(t, names(filepath.Dir(path)))

	require.NoError(t, os.WriteFile(path+" (deleted)", []byte("other"), 0o600))
	runOn(t, 2, 1, refuse)
	mustHoldOnly(path+" (deleted)", "other")
}
