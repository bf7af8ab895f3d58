package shmcoll_test

import (
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/nempi/nempi/lmt"
	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/coll/colltest"
	"github.com/nempi/nempi/tests/jobtest"
)

var must = jobtest.Must

func TestMain(m *testing.M) { jobtest.Main(m) }

// groupLengths are in elements of 8 bytes: within a flag, within one step, and of several.
var groupLengths = []int{1, 200, 8192 + 5}

// groupCollectives checks each collective that a shared-memory group serves, calling before ahead of each.
func groupCollectives(c *mpi.Comm, model *colltest.Model, n, root int, before func()) {
	me, size := c.Rank(), c.Size()
	before()
	must.NoError(c.Barrier())

	buf, dst := model.Input(me, n), make([]uint64, n)
	before()
	must.NoError(mpi.Reduce(c, dst, buf, colltest.Mix, root))
	if me == root {
		colltest.MustEqual(model.Reduced(n), dst, "Reduce of %d to %d", n, root)
	}

	all := make([]uint64, n*size)
	before()
	must.NoError(mpi.Allgather(c, all, buf))
	colltest.MustEqual(model.Gathered(model.Even(n)), all, "Allgather of %d", n)

	before()
	must.NoError(mpi.Allreduce(c, buf, buf, colltest.Mix))
	colltest.MustEqual(model.Reduced(n), buf, "Allreduce of %d", n)

	buf = model.Input(me, n)
	before()
	must.NoError(mpi.Bcast(c, buf, root))
	colltest.MustEqual(model.Input(root, n), buf, "Bcast of %d from %d", n, root)

	n = min(n, 8192) // the longest block that the group takes
	before()
	must.NoError(mpi.Alltoall(c, all[:n*size], model.Input(me, n*size)))
	colltest.MustEqual(model.Transposed(me, func(int) []int { return model.Even(n) }), all[:n*size], "Alltoall of %d", n)
}

func eachGroupSize(t *testing.T, main func(c *mpi.Comm, model *colltest.Model)) {
	for _, ranks := range []int{2, 3, 8} {
		t.Run(strconv.Itoa(ranks), func(t *testing.T) {
			jobtest.Job{Ranks: ranks}.Run(t, func(c *mpi.Comm) error {
				main(c, colltest.New(ranks, ranks*groupLengths[len(groupLengths)-1]))
				if ranks > 2 { // between two, a long Bcast is a message
					must.Zero(c.Stats().Sent, "messages sent")
				}
				return nil
			})
		})
	}
}

func TestGroupsServeRanksAtFullSpeed(t *testing.T) {
	eachGroupSize(t, func(world *mpi.Comm, model *colltest.Model) {
		for _, n := range groupLengths {
			for root := range world.Size() {
				groupCollectives(world, model, n, root, func() {})
			}
		}
		// More communicators than slots, so a slot changes hands while slower ranks still read it.
		// These lengths fit a narrow slot too.
		for i := range 100 {
			c, err := world.Dup()
			must.NoError(err)
			groupCollectives(c, model, []int{1, 32}[i%2], i%c.Size(), runtime.Gosched)
			must.NoError(c.Free())
		}
	})
}

func TestAPairAgreesOnWhichPartsGoAsMessages(t *testing.T) {
	jobtest.Job{Ranks: 2}.Run(t, func(c *mpi.Comm) error {
		model := colltest.New(2, 2*(lmt.MinDirect/8+1))
		for i, n := range []int{lmt.MinDirect/8 - 1, lmt.MinDirect / 8, 1, lmt.MinDirect/8 + 1} {
			groupCollectives(c, model, n, i%2, func() {})
		}
		return nil
	})
}

// A lost wake-up hangs this job. The delay is its input, and nothing that it waits for.
func TestALateRankWakesTheOthers(t *testing.T) {
	const pastYielding = 4 * time.Millisecond
	eachGroupSize(t, func(c *mpi.Comm, model *colltest.Model) {
		for _, n := range groupLengths {
			// The late rank is the root, and then is not.
			for _, late := range []int{1, 0} {
				groupCollectives(c, model, n, 1, func() {
					if c.Rank() == late {
						time.Sleep(pastYielding)
					}
				})
			}
		}
	})
}

// The third rank comes only once the second has its data, so the root alone can wake it.
func TestABroadcastWakesARankBeforeEveryoneHasCome(t *testing.T) {
	jobtest.Job{Ranks: 3}.Run(t, func(c *mpi.Comm) error {
		switch c.Rank() {
		case 0:
			time.Sleep(20 * time.Millisecond)
		case 2:
			_, err := mpi.Recv[byte](c, nil, 1, 0)
			must.NoError(err)
		}
		got, err := mpi.BcastValue(c, 7+c.Rank(), 0)
		must.NoError(err)
		must.Equal(7, got)
		if c.Rank() == 1 {
			must.NoError(mpi.Send[byte](c, nil, 2, 0))
		}
		return c.Barrier()
	})
}
