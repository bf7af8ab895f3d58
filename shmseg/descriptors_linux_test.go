package shmseg

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/internal/job"
	"github.com/nempi/nempi/tests/proctest"
)

func TestAShortageOfDescriptorsNamesTheLimit(t *testing.T) {
	made, p := create(t, 2), &job.Place{Size: 1, Neighbours: []int{0}}
	annex, start := OnHeap(p)[0].Annex()
	defer proctest.DenyDescriptors()()

	_, creating := Create(p)
	_, region := NewRegion(p, page)
	_, adding := annex.Add(start, 1<<20)
	_, offering := made.Offer()
	for _, err := range []error{creating, region, adding, offering} {
		require.ErrorContains(t, err, "too many open files; the limit (ulimit -n) is 3: raise it")
	}
}
