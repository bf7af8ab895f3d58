// Command boxes is the job of BenchmarkBox: `boxes ROUNDS FOLDER GLOBAL GRID BORDER`, with
// shapes such as 2x2x2. It times WriteBox and ReadBox of an array of float64, and in turn
// with them one plain write and read of as many bytes. It prints lines of a figure and its
// unit: medians, their ratios, and the ratios of the best times.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/nempi/nempi/datatype"
	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/mpio"
)

func main() { mpi.Run(run) }

func run(c *mpi.Comm) error {
	path, rounds := filepath.Join(os.Args[2], "array"), numbers(os.Args[1])[0]
	global, border := numbers(os.Args[3]), numbers(os.Args[5])[0]
	grid := must(c.Cart(numbers(os.Args[4]), nil))
	box, padded, all, mine := mpio.Box{Global: global}, []int{}, 1, 1
	for d, size := range global {
		lo, hi := mpi.Block(size, grid.Dims()[d], grid.Coords(grid.Rank())[d])
		box.Start, box.Shape, padded = append(box.Start, lo), append(box.Shape, hi-lo), append(padded, hi-lo+2*border)
		all, mine = all*size, mine*padded[d]
	}
	inside := must(datatype.Subarray(padded, box.Shape, slices.Repeat([]int{border}, len(global)), datatype.RowMajor, datatype.Float64))
	view := mpi.Typed(slices.Repeat([]float64{1}, mine), 1, inside)
	var plain []byte
	if c.Rank() == 0 {
		plain = slices.Repeat([]byte{1}, 8*all)
	}

	times := map[string][]float64{}
	timed := func(name string, f func() error) {
		check(c.Barrier())
		start := time.Now()
		check(errors.Join(f(), c.Barrier()))
		times[name] = append(times[name], time.Since(start).Seconds()*1e3)
	}
	first := func(f func() error) func() error {
		if c.Rank() == 0 {
			return f
		}
		return func() error { return nil }
	}
	remove := first(func() error { return os.Remove(path) })
	before := peakMiB()
	for range rounds {
		var file *os.File
		timed("plain-write", first(func() error { file = must(os.Create(path)); _, err := file.Write(plain); return err }))
		timed("plain-sync", first(func() error { return errors.Join(file.Sync(), file.Close()) }))
		timed("plain-read", first(func() error {
			file = must(os.Open(path))
			_, err := io.ReadFull(file, plain)
			return errors.Join(err, file.Close())
		}))
		timed("remove", remove)

		f := must(mpio.Create(c, path))
		timed("WriteBox", func() error { return f.WriteBox(0, box, view) })
		timed("Close", f.Close)
		f = must(mpio.Open(c, path))
		timed("ReadBox", func() error { return f.ReadBox(view, 0, box) })
		check(f.Close())
		timed("remove", remove)
	}
	added := must(mpi.AllreduceValue(c, peakMiB()-before, mpi.Max))
	if c.Rank() != 0 {
		return nil
	}
	median := func(name string) float64 { return slices.Sorted(slices.Values(times[name]))[rounds/2] }
	for _, name := range []string{"plain-write", "plain-sync", "plain-read", "WriteBox", "Close", "ReadBox"} {
		fmt.Println(median(name), name+"-ms")
	}
	fmt.Println(median("WriteBox")/median("plain-write"), "x-write")
	fmt.Println(median("ReadBox")/median("plain-read"), "x-read")
	fmt.Println(slices.Min(times["WriteBox"])/slices.Min(times["plain-write"]), "x-write-best")
	fmt.Println(slices.Min(times["ReadBox"])/slices.Min(times["plain-read"]), "x-read-best")
	fmt.Println(added, "MiB-added")
	return nil
}

// peakMiB returns the most memory that this process has had.
func peakMiB() float64 {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	if runtime.GOOS == "darwin" {
		return float64(usage.Maxrss) / (1 << 20)
	}
	return float64(usage.Maxrss) / (1 << 10)
}

func numbers(shape string) (list []int) {
	for word := range strings.SplitSeq(shape, "x") {
		list = append(list, must(strconv.Atoi(word)))
	}
	return list
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
