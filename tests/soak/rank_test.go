package soak

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/nempi/nempi/mpi"
)

const (
	// rounds is how often a job whose memory is judged comes to rest, to be measured.
	rounds = 12

	// stride is the steps between looks at the clock, each of which lines the ranks up.
	stride = 8
)

// A kind of step is taken by all ranks at once, weight times as often as the rarest.
type kind struct {
	name   string
	weight int
	take   func(*lane)
}

var kinds = []kind{
	{"messages", 8, (*lane).messages},
	{"wildcards", 2, (*lane).wildcards},
	{"flood", 1, (*lane).flood},
	{"ring", 2, (*lane).ring},
	{"cancel", 2, (*lane).cancel},
	{"contexts", 3, (*lane).contexts},
	{"collectives", 8, (*lane).collectives},
	{"appends", 2, (*lane).appends},
	{"sparse", 3, (*lane).sparse},
	{"operations", 1, (*lane).operations},
	{"gob", 2, (*lane).gob},
	{"files", 1, (*lane).files},
	{"grid", 1, (*lane).grid},
	{"regroup", 2, (*lane).regroup},
	{"puts", 2, (*lane).puts},
	{"atomics", 1, (*lane).atomics},
	{"locks", 1, (*lane).locks},
	{"handlers", 2, (*lane).handlers},
}

// A lane is one goroutine of a rank. It works with the lane of the same number
// on the other ranks, and meets its rank's other lanes only inside the library.
type lane struct {
	job
	number, step int

	world *mpi.Comm // shared by the lanes, which keep to their own tags
	all   *mpi.Comm // the lane's own copy of it
	c     *mpi.Comm // some of those ranks, in some order; regroup replaces it

	// rng is seeded anew for each step, alike on all ranks. Whatever one rank
	// draws from it, all of the step's ranks must.
	rng *rand.Rand
	key int // sets this step's data apart from any other's

	releasing sync.Mutex // guards the next two
	own       *rand.Rand // this rank's alone
	releases  []func()   // for the end of the step

	windows  []windows
	endpoint *endpoint
	leaked   [][]byte
}

// rank is the whole program of a rank.
func (j job) rank(ctx context.Context, world *mpi.Comm) error {
	defer context.AfterFunc(ctx, func() { os.Exit(1) })() // at mpirun's timeout
	reportPid(j.PidPipe)
	var deck []kind
	for _, k := range kinds {
		if j.Only == "" || j.Only == k.name {
			deck = append(deck, slices.Repeat([]kind{k}, k.weight)...)
		}
	}
	lanes := make([]*lane, j.Lanes)
	for i := range lanes {
		l := &lane{job: j, number: i, world: world, all: ok(world.Dup()), c: ok(world.Dup())}
		l.own = rand.New(rand.NewPCG(j.Seed, uint64(world.Rank()<<8|i)))
		l.windows = []windows{l.openWindows(l.all, true), l.openWindows(l.all, false)}
		l.releases = nil // these last for the job
		l.endpoint = openEndpoint(l.all)
		lanes[i] = l
	}
	n := 1
	if j.Steady {
		n = rounds
	}
	var history []usage
	start := time.Now()
	for round := range n {
		end := start.Add(j.Time * time.Duration(round+1) / time.Duration(n))
		var wg sync.WaitGroup
		for _, l := range lanes {
			wg.Go(func() { l.runUntil(end, deck) })
		}
		wg.Wait()
		if j.Steady {
			check(world.Barrier())
			fillQuarantine(world)
			history = append(history, measure())
			check(world.Barrier())
		}
	}
	steps := 0
	for _, l := range lanes {
		steps += l.step
		check(l.endpoint.Close())
		for _, w := range l.windows {
			w.free()
		}
	}
	s := world.Stats()
	sums := []int64{s.Eager, s.Pipelined, s.Direct, s.Shared, s.Given, s.BytesSent >> 20}
	check(mpi.Allreduce(world, sums, sums, mpi.Sum))
	if world.Rank() == 0 {
		fmt.Printf("%d steps; %d eager, %d pipelined, %d direct, %d shared and %d given messages; %d MiB\n",
			steps, sums[0], sums[1], sums[2], sums[3], sums[4], sums[5])
	}
	if !j.Steady {
		return nil
	}
	return judge(history, world.Rank() == 0)
}

func (l *lane) runUntil(end time.Time, deck []kind) {
	for more := true; more; more = ok(mpi.AllreduceValue(l.all, time.Now().Before(end), mpi.All)) {
		for range stride {
			l.step++
			l.rng = rand.New(rand.NewPCG(l.Seed, uint64(l.step)<<8|uint64(l.number)))
			l.key = l.rng.IntN(1 << 27)
			l.take(pick(l.rng, deck...))
		}
	}
}

func (l *lane) take(k kind) {
	defer func() {
		if r := recover(); r != nil {
			panic(fmt.Sprintf("rank %d, lane %d, step %d (%s): %v", l.world.Rank(), l.number, l.step, k.name, r))
		}
	}()
	defer l.world.Region("step")()
	l.misbehave()
	k.take(l)
	for _, release := range l.releases {
		release()
	}
	l.releases = nil
}

// hostOf returns the same number for the ranks that share memory.
func (j job) hostOf(rank int) int {
	if os.Getenv("NEMPI_TRANSPORT") == "tcp" {
		return rank
	}
	return mpi.BlockOf(j.Ranks, max(j.Nodes, 1), rank)
}

// regroup replaces l.c, and checks who is in the new one.
func (l *lane) regroup() {
	check(l.c.Free())
	me, members := l.all.Rank(), l.rng.Perm(l.all.Size())
	switch l.rng.IntN(7) {
	case 0:
		l.c = ok(l.all.Dup())
		slices.Sort(members)
	case 1:
		l.c = ok(l.all.Cart([]int{0, 0}, nil)).Comm
		slices.Sort(members)
	case 2:
		l.c = ok(l.all.SplitHost())
		slices.Sort(members)
		members = slices.DeleteFunc(members, func(r int) bool { return l.hostOf(r) != l.hostOf(me) })
	case 3:
		parts := 1 + l.rng.IntN(3)
		members = slices.DeleteFunc(members, func(r int) bool { return r%parts != me%parts })
		l.c = ok(l.world.Subset(members, l.number))
	default:
		colors := 1 + l.rng.IntN(3)
		l.c = ok(l.all.Split(me%colors, slices.Index(members, me)))
		members = slices.DeleteFunc(members, func(r int) bool { return r%colors != me%colors })
	}
	got := make([]byte, 8*len(members))
	check(mpi.Allgather(l.c, got, l.outgoing(8, me)))
	for i, r := range members {
		l.expect(got[8*i:][:8], 8, r)
		must.Equal(r, l.c.WorldRank(i))
	}
}
