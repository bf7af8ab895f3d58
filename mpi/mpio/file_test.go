package mpio

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
)

func TestTheOldFileStaysUntilClose(t *testing.T) {
	withOld(t, "012", func(c *mpi.Comm, path string) {
		old, f := ok(Open(c, path)), ok(Create(c, path))
		must.NoError(writeRanks(c, f))
		must.Equal("old", string(ok(os.ReadFile(path))))
		must.NoError(f.Close())
		mustHoldOnly(path, "012")

		got := make([]byte, 3)
		must.NoError(old.ReadAt(mpi.Whole(got), 0))
		must.Equal("old", string(got))
		must.NoError(old.Close())

		must.NoError(f.Discard())
		for _, err := range []error{f.Close(), writeRanks(c, f), f.ReadAt(mpi.View{}, 0), f.ReadBox(mpi.View{}, 0, Box{})} {
			must.ErrorIs(err, mpi.ErrClosed)
			must.ErrorIs(err, fs.ErrClosed)
		}
	})
}

func TestAFileWithNothingWrittenIsEmpty(t *testing.T) {
	withOld(t, "", func(c *mpi.Comm, path string) { must.NoError(ok(Create(c, path)).Close()) })
}

func TestASecondCreateFails(t *testing.T) {
	link := filepath.Join(t.TempDir(), "link")
	withOld(t, "012", func(c *mpi.Comm, path string) {
		if c.Rank() == 0 {
			_ = os.Remove(link)
			must.NoError(os.Symlink(path, link))
		}
		f := ok(Create(c, path))
		must.NoError(writeRanks(c, f))
		mustFail(save(c, path), fs.ErrExist, "being written")
		mustFail(save(c, link), fs.ErrExist, "being written")
		must.NoError(f.Close())
	})
}

// Each rank is a job of its own.
func TestCreatesThatRace(t *testing.T) {
	var writers atomic.Int32
	withOld(t, "new", func(world *mpi.Comm, path string) {
		c := ok(world.Subset([]int{world.Rank()}, 0))
		for range 300 {
			f, err := Create(c, path)
			if err != nil {
				must.ErrorIs(err, fs.ErrExist)
				continue
			}
			must.EqualValues(1, writers.Add(1))
			must.NoError(writeRanks(c, f))
			writers.Add(-1)
			must.NoError(f.Discard())
		}
		must.NoError(world.Barrier())
		f := ok(Create(world, path))
		ok(f.WriteOrdered(0, mpi.Whole([]byte{"new"[world.Rank()]})))
		must.NoError(f.Close())
	})
}

func TestCreateRemovesOnlyItsOwnLitter(t *testing.T) {
	dir := t.TempDir()
	kept := []string{".data", ".data.mpio-draft", ".data.tmp", draftName("data2"), "data.lock", "data.tmp"}
	for _, name := range append(kept, draftName("data")) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte("something long"), 0o600))
	}
	// A rank of the killed job that still writes must not reach the new file.
	straggler := ok(os.OpenFile(filepath.Join(dir, draftName("data")), os.O_WRONLY, 0))
	runOn(t, 3, 1, func(c *mpi.Comm) { must.NoError(save(c, dir+"/data")) })
	ok(straggler.WriteString("late"))
	require.NoError(t, straggler.Close())
	require.ElementsMatch(t, append(kept, "data"), names(dir))
	require.Equal(t, "012", string(ok(os.ReadFile(dir+"/data"))))

	require.NoError(t, os.Symlink("data.tmp", filepath.Join(dir, draftName("data"))))
	runOn(t, 3, 1, func(c *mpi.Comm) { mustFail(save(c, dir+"/data"), fs.ErrExist, "in the way") })
	require.Equal(t, "something long", string(ok(os.ReadFile(filepath.Join(dir, draftName("data"))))))
}

// Once a draft has been removed by hand, its name may be another Create's.
func TestADraftThatIsLost(t *testing.T) {
	withOld(t, "012", func(c *mpi.Comm, path string) {
		lost := func() *File {
			f := ok(Create(c, path))
			if c.Rank() == 0 {
				must.NoError(os.Remove(filepath.Join(filepath.Dir(path), draftName("data"))))
			}
			return f
		}
		writer, closer, f := lost(), lost(), ok(Create(c, path))
		must.NoError(writeRanks(c, f))
		box, mem := columns(c, 4, 6)
		mustFail(writer.WriteBox(0, box, mpi.Whole(mem)), fs.ErrNotExist, "draft has been removed")
		must.NoError(writer.Discard())
		mustFail(closer.Close(), fs.ErrNotExist, "draft has been removed")
		must.NoError(f.Close())
	})
}

func TestLinksAreFollowedAndStay(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.MkdirAll(dir+"/far/below", 0o700))
	require.NoError(t, os.Symlink("far/below", dir+"/folder"))
	require.NoError(t, os.Symlink("../data", dir+"/far/below/second"))
	require.NoError(t, os.Symlink("folder/second", dir+"/first"))
	for range 2 { // the first time it leads nowhere
		runOn(t, 3, 1, func(c *mpi.Comm) { must.NoError(save(c, dir+"/first")) })
		require.Equal(t, "012", string(ok(os.ReadFile(dir+"/far/data"))))
		require.Equal(t, "folder/second", ok(os.Readlink(dir+"/first")))
		require.Equal(t, []string{"below", "data"}, names(dir+"/far"))
	}
}

func TestPermissionsAreKept(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(dir+"/plain", nil, 0o666))
	mode := ok(os.Stat(dir + "/plain")).Mode()
	for _, next := range []fs.FileMode{0o600, 0o766, 0o640} {
		runOn(t, 2, 1, func(c *mpi.Comm) { must.NoError(save(c, dir+"/data")) })
		require.Equal(t, mode, ok(os.Stat(dir+"/data")).Mode())
		mode = next
		require.NoError(t, os.Chmod(dir+"/data", mode))
	}
}

func TestAChangeOfPermissionsBeforeCloseIsKept(t *testing.T) {
	withOld(t, "", func(c *mpi.Comm, path string) {
		f := ok(Create(c, path))
		must.NoError(os.Chmod(path, 0o640))
		must.NoError(f.Close())
		must.Equal(fs.FileMode(0o640), ok(os.Stat(path)).Mode())
	})
}

func TestLongAndOddNames(t *testing.T) {
	dir, stem := t.TempDir(), "x"+strings.Repeat("é", 126)
	all := []string{"%s *\n$(x)", stem + "aa", stem + "ab"}
	runOn(t, 2, 1, func(c *mpi.Comm) {
		var files []*File
		for _, name := range all {
			files = append(files, ok(Create(c, filepath.Join(dir, name))))
		}
		for _, f := range files {
			must.NoError(f.Close())
		}
	})
	require.Equal(t, all, names(dir))
}

func TestAChangeOfDirectoryMovesNoFile(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	runOn(t, 1, 1, func(c *mpi.Comm) {
		f := ok(Create(c, "data"))
		t.Chdir(t.TempDir())
		must.NoError(writeRanks(c, f))
		must.NoError(f.Close())
	})
	mustHoldOnly(dir+"/data", "0")
}

func TestDiscardFailsTheOthersCalls(t *testing.T) {
	for quitter := range 3 {
		for _, start := range []func(*mpi.Comm, string) (*File, error){Create, Open} {
			withOld(t, "old", func(c *mpi.Comm, path string) {
				f := ok(start(c, path))
				if c.Rank() == quitter {
					must.NoError(f.Discard())
					must.NoError(f.Discard())
					must.ErrorIs(f.Close(), mpi.ErrClosed)
				} else {
					if c.Rank() == 1 {
						must.ErrorIs(f.ReadBox(mpi.View{}, 0, Box{}), mpi.ErrAborted)
					}
					mustFail(f.Close(), mpi.ErrAborted, "discarded")
				}
				must.NoError(c.Barrier())
				mustHoldOnly(path, "old")
			})
		}
	}
}

// A reader that defers Discard, and never closes, must not spoil a slower rank's last call.
func TestDiscardSparesCallsThatItsRankHasFinished(t *testing.T) {
	withOld(t, "old", func(c *mpi.Comm, path string) {
		for range 100 {
			f := ok(Open(c, path))
			box, mem := columns(c, 1, 3)
			must.NoError(f.ReadBox(mpi.Whole(mem), 0, box))
			must.NoError(f.Discard())
			must.NoError(ok(Create(c, path)).Discard())
		}
	})
}

func TestDiscardEndsAnotherGoroutinesCall(t *testing.T) {
	withOld(t, "old", func(c *mpi.Comm, path string) {
		for round := range 20 {
			f := ok(Create(c, path))
			box, mem := columns(c, 1000, 1+round*200)
			var others sync.WaitGroup
			for err := f.WriteBox(0, box, mpi.Whole(mem)); err == nil; err = f.WriteBox(0, box, mpi.Whole(mem)) {
				if c.Rank() == round%3 {
					others.Go(func() { must.NoError(f.Discard()) })
				}
				others.Go(func() {
					err := f.ReadAt(mpi.Whole(make([]byte, f.Size())), 0)
					must.True(err == nil || errors.Is(err, mpi.ErrClosed) || errors.Is(err, fs.ErrNotExist), "%v", err)
				})
			}
			must.Error(f.Close())
			others.Wait()
		}
	})
}

func TestFinalizeDiscards(t *testing.T) {
	for leaver := range 3 {
		withOld(t, "old", func(c *mpi.Comm, path string) {
			f := ok(Create(c, path))
			must.NoError(writeRanks(c, f))
			if c.Rank() != leaver {
				must.Error(f.Close())
			}
		})
	}
}

func TestAFileOutlivesItsContextAndCommunicator(t *testing.T) {
	withOld(t, "012", func(world *mpi.Comm, path string) {
		ctx, cancel := context.WithCancel(t.Context())
		c := ok(world.Dup())
		f := ok(Create(c.WithContext(ctx), path))
		cancel()
		must.NoError(c.Free())
		must.NoError(writeRanks(world, f))
		must.NoError(f.Close())
	})
}

func TestCreateEndsWithItsContext(t *testing.T) {
	withOld(t, "old", func(world *mpi.Comm, path string) {
		_, err := Create(world.WithContext(nil), path) //nolint:staticcheck // that is the test
		must.ErrorIs(err, mpi.ErrArg)
	})
	// One rank's context ends after it has been looked at so often, and so at each step in turn.
	for looks := range 30 {
		withOld(t, "old", func(world *mpi.Comm, path string) {
			c := ok(world.Dup())
			if world.Rank() == looks%2 {
				c = c.WithContext(endingAfter(t, looks/2))
			}
			f, err := Create(c, path)
			if mustFailAlike(world, err); err != nil {
				must.True(errors.Is(err, context.Canceled) || errors.Is(err, mpi.ErrAborted), "%v", err)
			} else if world.Rank() != 2 {
				must.NoError(f.Discard())
			} else {
				must.ErrorIs(f.Close(), mpi.ErrAborted)
			}
			must.NoError(world.Barrier())
			mustHoldOnly(path, "old")
		})
	}
}

func mustFailAlike(world *mpi.Comm, err error) {
	must.Equal(err != nil, ok(mpi.AllreduceValue(world, err != nil, mpi.Any)), "only other ranks failed")
}

// A collective that ends with its context on one rank may have succeeded on another.
func TestOpenFailsOnAllRanksOrNone(t *testing.T) {
	withOld(t, "old", func(world *mpi.Comm, path string) {
		var patience time.Duration // follows the time that Open takes, so that the context ends in its last step
		for range 300 {
			c := ok(world.Dup())
			ctx, cancel := context.WithCancel(t.Context())
			var canceller sync.WaitGroup
			if deadline := time.Now().Add(patience); world.Rank() == 1 {
				canceller.Go(func() {
					for time.Now().Before(deadline) {
						runtime.Gosched()
					}
					cancel()
				})
			}
			f, err := Open(c.WithContext(ctx), path)
			if mustFailAlike(world, err); err == nil {
				must.NoError(f.Close())
				patience -= patience / 8
			} else {
				patience += patience/8 + time.Microsecond
			}
			canceller.Wait()
			cancel()
			must.NoError(c.Free())
		}
	})
}

// The context stands for another goroutine's Discard, which comes at each step of Close in turn.
func TestACloseThatDiscardEndsLeavesTheOldFile(t *testing.T) {
	for looks := range 12 {
		path := filepath.Join(t.TempDir(), "data")
		require.NoError(t, os.WriteFile(path, []byte("old"), 0o600))
		runOn(t, 3, 1, func(c *mpi.Comm) {
			f := ok(Create(c, path))
			must.NoError(writeRanks(c, f))
			if c.Rank() == looks%2 {
				f.comm = f.comm.WithContext(endingAfter(t, looks/2))
			}
			err := f.Close()
			if mustFailAlike(c, err); err == nil {
				mustHoldOnly(path, "012")
			} else {
				mustHoldOnly(path, "old")
			}
		})
	}
}

// A countdown is a context that ends once it has been asked often enough whether it has.
type countdown struct {
	context.Context
	cancel context.CancelFunc
	left   atomic.Int64
}

func endingAfter(t *testing.T, looks int) context.Context {
	c := new(countdown)
	c.Context, c.cancel = context.WithCancel(t.Context())
	c.left.Store(int64(looks))
	return c
}

func (c *countdown) Err() error {
	if c.left.Add(-1) < 0 {
		c.cancel()
	}
	return c.Context.Err()
}
