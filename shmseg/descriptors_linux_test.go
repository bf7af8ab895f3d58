package shmseg

import (
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/nempi/nempi/internal/job"
)

func TestAShortageOfDescriptorsNamesTheLimit(t *testing.T) {
	made, p := create(t, 2), &job.Place{Size: 1, Neighbours: []int{0}}
	annex, start := OnHeap(p)[0].Annex()
	var before unix.Rlimit
	require.NoError(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &before))
	require.NoError(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 3, Max: before.Max})) // the standard streams fill it
	defer func() { require.NoError(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &before)) }()

	_, creating := Create(p)
	_, region := NewRegion(p, page)
	_, adding := annex.Add(start, 1<<20)
	_, offering := made.Offer()
	for _, err := range []error{creating, region, adding, offering} {
		require.ErrorContains(t, err, "too many open files; the limit (ulimit -n) is 3: raise it")
	}
}
