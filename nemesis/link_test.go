package nemesis_test

import (
	"testing"

	"github.com/nempi/nempi/internal/job/placetest"
	"github.com/nempi/nempi/nemesis"
	"github.com/nempi/nempi/nemesis/linktest"
	"github.com/nempi/nempi/shmseg"
)

func TestShmConforms(t *testing.T) {
	linktest.Run(t, func(_ *testing.T, size int) (ends []linktest.End) {
		for rank, segment := range shmseg.OnHeap(placetest.Place(0, size)) {
			p := placetest.Place(rank, size)
			ends = append(ends, linktest.End{Link: nemesis.NewShm(p, segment), Bell: segment.Bell(rank)})
		}
		return ends
	})
}
