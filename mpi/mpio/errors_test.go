package mpio

import (
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/datatype"
	"github.com/nempi/nempi/mpi"
)

// In each case rank 1 alone is at fault. Ranks 0 and 2 have their row of a 3 by 4 array.
func TestOneRanksBadBoxFailsOnAll(t *testing.T) {
	row, global := mpi.Whole(make([]int32, 4)), []int{3, 4}
	good := Box{global, []int{1, 0}, []int{1, 4}}
	for _, bad := range []struct {
		text string
		at   int64
		box  Box
		view mpi.View
	}{
		{"outside its array", 0, Box{global, []int{1, 1}, []int{1, 4}}, row},
		{"outside its array", 0, Box{global, []int{-1, 0}, []int{1, 4}}, row},
		{"outside its array", 0, Box{global, []int{1, 0}, []int{-1, -4}}, row},
		{"outside its array", 0, Box{global, []int{math.MaxInt, 0}, []int{1, 4}}, row},
		{"1 in Start", 0, Box{global, []int{1}, []int{1, 4}}, row},
		{"its view has 8", 0, good, mpi.Whole(make([]int32, 8))},
		{"its view has 16", 0, good, mpi.Whole(make([]byte, 16))},
		{"its view has 0", 0, good, mpi.View{}},
		{"has 4 elements", 0, good, mpi.Typed(make([]int32, 8), 1, ok(datatype.Contiguous(8, datatype.Int32)))},
		{"has 0 elements", 0, Box{}, row},
		{"needs 7 elements", 0, good, mpi.Strided(make([]int32, 4), 4, 1, 2)},
		{"negative", -1, good, row},
		{"overflows", math.MaxInt64 - 40, good, row},
		{"overflows", 0, Box{[]int{1 << 62, 4}, good.Start, good.Shape}, row},
		{"overflows", 0, Box{[]int{1 << 60, 4}, good.Start, good.Shape}, row},
		{"rank 1 passed 8", 8, good, row},
		{"rank 1 one of [4 4]", 0, Box{[]int{4, 4}, good.Start, good.Shape}, row},
		{"2 dimensions, and rank 1 has 1", 0, Box{[]int{12}, []int{4}, []int{4}}, row},
		{"4 bytes in an element, and rank 1 has 8", 0, good, mpi.Whole(make([]int64, 4))},
		{"int32 elements, and rank 1 has float32", 0, good, mpi.Whole(make([]float32, 4))},
	} {
		path := filepath.Join(t.TempDir(), "data")
		runOn(t, 3, 1, func(c *mpi.Comm) {
			at, box, view := int64(0), Box{global, []int{c.Rank(), 0}, []int{1, 4}}, row
			if c.Rank() == 1 {
				at, box, view = bad.at, bad.box, bad.view
			}
			f := ok(Create(c, path))
			mustFail(f.ReadBox(view, at, box), mpi.ErrArg, bad.text)
			mustFail(f.WriteBox(at, box, view), mpi.ErrArg, bad.text)
			must.NoError(writeRanks(c, f))
			mustFail(f.Close(), mpi.ErrArg, bad.text)
			must.Empty(names(filepath.Dir(path)))
		})
	}
}

func TestBoxesThatOverlapAreNotWritten(t *testing.T) {
	withOld(t, "old", func(c *mpi.Comm, path string) {
		f := ok(Create(c, path))
		box := Box{[]int{9, 9}, [][]int{{0, 0}, {5, 5}, {1, 1}}[c.Rank()], []int{2, 2}}
		mustFail(f.WriteBox(0, box, mpi.Whole(make([]byte, 4))), mpi.ErrArg, "overlaps rank 2's")
		must.Zero(ok(f.draft.file.Stat()).Size())
		must.ErrorIs(f.Close(), mpi.ErrArg)
	})
}

func TestBadOrderedWrites(t *testing.T) {
	withOld(t, "old", func(c *mpi.Comm, path string) {
		f := ok(Create(c, path))
		_, err := f.WriteOrdered(math.MaxInt64-2, mpi.Whole([]byte{1}))
		mustFail(err, mpi.ErrArg, "overflows")
		_, err = f.WriteOrdered(int64(c.Rank()), mpi.View{})
		mustFail(err, mpi.ErrArg, "all must pass the same")
		_, err = f.WriteOrdered(0, []mpi.View{{}, {}, mpi.Whole([]string{""})}[c.Rank()])
		mustFail(err, mpi.ErrPointerType, "on rank 2")
		mustFail(f.Close(), mpi.ErrArg, "overflows")
	})
}

func TestRanksInDifferentCalls(t *testing.T) {
	withOld(t, "old", func(c *mpi.Comm, path string) {
		f := ok(Create(c, path))
		if c.Rank() == 2 {
			mustFail(writeRanks(c, f), mpi.ErrArg, "rank 0 called Close, and rank 2 called WriteOrdered")
		}
		must.ErrorIs(f.Close(), mpi.ErrArg)
	})
}

func TestAShortFile(t *testing.T) {
	withOld(t, "old", func(c *mpi.Comm, path string) {
		f, got := ok(Open(c, path)), []byte{'-'}
		box := Box{[]int{3}, []int{c.Rank()}, []int{1}}
		mustFail(f.ReadBox(mpi.Whole(got), 1, box), io.ErrUnexpectedEOF, "it has 3 bytes, and the read needs 4")
		must.ErrorIs(f.ReadAt(mpi.Whole(got), 3), io.ErrUnexpectedEOF)
		must.ErrorIs(f.ReadAt(mpi.Whole(got), -1), mpi.ErrArg)
		must.ErrorIs(f.ReadAt(mpi.Whole(got), math.MaxInt64), mpi.ErrArg)
		must.Equal("-", string(got))
		must.NoError(f.ReadAt(mpi.View{}, 9))
		mustFail(writeRanks(c, f), mpi.ErrArg, "only to read")
		must.NoError(f.ReadBox(mpi.Whole(got), 0, box))
		must.Equal("old"[c.Rank()], got[0])
		must.NoError(f.Close())
	})
}

// A mapping of what is gone faults, or in the file's last page gives zeros.
func TestAFileThatShrinksWhileOpen(t *testing.T) {
	const rows = 1000
	for _, cols := range []int{3, 30, 3000} {
		for _, left := range []int{0, rows*cols - 1} {
			for hosts := 1; hosts <= 2; hosts++ {
				path := filepath.Join(t.TempDir(), "data")
				require.NoError(t, os.WriteFile(path, make([]byte, rows*cols), 0o600))
				runOn(t, 3, hosts, func(c *mpi.Comm) {
					f := ok(Open(c, path))
					must.NoError(os.Truncate(path, int64(left)))
					box, mem := columns(c, rows, cols)
					must.ErrorIs(f.ReadBox(mpi.Whole(mem), 0, box), io.ErrUnexpectedEOF)
					must.NoError(f.Close())
				})
			}
		}
	}
}

func TestBadPaths(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(dir+"/file", nil, 0o600))
	require.NoError(t, os.Symlink("loop", dir+"/loop"))
	require.NoError(t, syscall.Mkfifo(dir+"/pipe", 0o600))
	runOn(t, 3, 1, func(c *mpi.Comm) {
		for _, bad := range []struct {
			path string
			kind error
		}{
			{"", fs.ErrNotExist},
			{dir + "/missing/data", fs.ErrNotExist},
			{dir + "/missing/", fs.ErrNotExist},
			{dir, syscall.EISDIR},
			{dir + "/", syscall.EISDIR},
			{dir + "/file/data", syscall.ENOTDIR},
			{dir + "/loop", syscall.ELOOP},
			{dir + "/pipe", mpi.ErrArg},
			{dir + "/" + strings.Repeat("x", 300), syscall.ENAMETOOLONG},
			{dir + "/a\x00b", syscall.EINVAL},
		} {
			for _, path := range []string{bad.path, []string{dir + "/file", dir + "/file", bad.path}[c.Rank()]} {
				_, err := Create(c, path)
				mustFail(err, bad.kind, "mpio: Create")
				_, err = Open(c, path)
				mustFail(err, bad.kind, "mpio: Open")
			}
		}
	})
	require.Equal(t, []string{"file", "loop", "pipe"}, names(dir))
}

// Each folder stands for one host's own disk, on which an earlier job has left a draft.
func TestRanksThatSeeDifferentFiles(t *testing.T) {
	for _, litter := range []string{"none", "", "sixteen bytes, and some more"} {
		paths := []string{filepath.Join(t.TempDir(), "data"), filepath.Join(t.TempDir(), "data")}
		for _, path := range paths {
			require.NoError(t, os.WriteFile(path, []byte("old"), 0o600))
		}
		if litter != "none" {
			require.NoError(t, os.WriteFile(filepath.Join(filepath.Dir(paths[1]), draftName("data")), []byte(litter), 0o600))
		}
		runOn(t, 2, 1, func(c *mpi.Comm) {
			mustFail(save(c, paths[c.Rank()]), mpi.ErrArg, "one file system")
			mustHoldOnly(paths[0], "old")
			_, err := Open(c, paths[c.Rank()])
			mustFail(err, mpi.ErrArg, "different files")
		})
	}
}

func TestNoFile(t *testing.T) {
	_, err := Create(nil, filepath.Join(t.TempDir(), "data"))
	require.ErrorIs(t, err, mpi.ErrArg)
	for _, f := range []*File{nil, {}} {
		require.ErrorIs(t, f.WriteBox(0, Box{}, mpi.View{}), mpi.ErrArg)
		require.ErrorIs(t, f.ReadAt(mpi.View{}, 0), mpi.ErrArg)
		require.ErrorIs(t, f.Close(), mpi.ErrArg)
		require.NoError(t, f.Discard())
		require.Zero(t, f.Size())
	}
}
