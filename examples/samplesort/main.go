// Command samplesort sorts random keys across the ranks. The ranks agree on
// splitters from a sample, and send each key to the rank whose range holds it.
//
//	go run ./cmd/mpirun -n 4 ./examples/samplesort -keys 1000000
package main

import (
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"

	"github.com/nempi/nempi/mpi"
)

const (
	maxKeys = 1 << 27 // 1 GiB on each rank, and about as much again received
	// oversample is the samples from a rank for each splitter. Distinct keys
	// then leave a rank with at most about 1/oversample above its fair share.
	oversample = 16
)

func main() {
	keys := flag.Int("keys", 1_000_000, "keys on each rank")
	flag.Parse()
	mpi.Run(func(world *mpi.Comm) error { return run(world, *keys, os.Stdout) })
}

func run(world *mpi.Comm, n int, out io.Writer) error {
	if n < 0 || n > maxKeys {
		return fmt.Errorf("-keys must be 0 to %d; it is %d", maxKeys, n)
	}
	random := rand.New(rand.NewPCG(1, uint64(world.Rank())))
	keys := make([]uint64, n)
	for i := range keys {
		keys[i] = random.Uint64()
	}
	keys, err := sampleSort(world, keys)
	if err != nil {
		return err
	}

	mine := struct {
		count           int
		least, greatest uint64
	}{count: len(keys)}
	if len(keys) > 0 {
		mine.least, mine.greatest = keys[0], keys[len(keys)-1]
	}
	all, err := mpi.AllgatherValue(world, mine)
	if err != nil || world.Rank() != 0 {
		return err
	}
	for rank, r := range all {
		fmt.Fprintf(out, "rank %d holds %d keys, %016x to %016x\n", rank, r.count, r.least, r.greatest)
	}
	return nil
}

// sampleSort returns this rank's keys in order, none above any of the next rank's.
func sampleSort(world *mpi.Comm, keys []uint64) ([]uint64, error) {
	slices.Sort(keys)
	ranks := world.Size()
	sample := make([]uint64, min(oversample*ranks, len(keys)))
	for i := range sample {
		sample[i] = keys[i*len(keys)/len(sample)]
	}
	samples, _, err := mpi.AllgatherAppend(world, nil, sample)
	if err != nil || len(samples) == 0 {
		return nil, err
	}
	slices.Sort(samples)

	counts, rest := make([]int, ranks), keys
	for to := range ranks - 1 {
		counts[to], _ = slices.BinarySearch(rest, samples[(to+1)*len(samples)/ranks])
		rest = rest[counts[to]:]
	}
	counts[ranks-1] = len(rest)

	mine, _, err := mpi.AlltoallAppend(world, nil, keys, counts)
	slices.Sort(mine)
	return mine, err
}
