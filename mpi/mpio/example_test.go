package mpio_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/example"
	"github.com/nempi/nempi/mpi/mpio"
)

// temporary returns a path in a new folder, and what removes that.
func temporary() (path string, remove func()) {
	folder, err := os.MkdirTemp("", "mpio-example-")
	if err != nil {
		panic(err)
	}
	return filepath.Join(folder, "data"), func() { _ = os.RemoveAll(folder) }
}

// Three ranks write two columns each, and one rank reads a row back.
func Example() {
	path, remove := temporary()
	defer remove()
	global := []int{2, 6}

	example.Run(3, func(world *mpi.Comm) error {
		f, err := mpio.Create(world, path)
		if err != nil {
			return err
		}
		defer f.Discard() //nolint:errcheck // it does nothing after Close
		box := mpio.Box{Global: global, Start: []int{0, 2 * world.Rank()}, Shape: []int{2, 2}}
		if err := f.WriteBox(0, box, mpi.Whole(slices.Repeat([]float64{float64(world.Rank())}, 4))); err != nil {
			return err
		}
		return f.Close()
	})

	example.Run(1, func(world *mpi.Comm) error {
		f, err := mpio.Open(world, path)
		if err != nil {
			return err
		}
		defer f.Discard() //nolint:errcheck // as above
		row := make([]float64, 6)
		if err := f.ReadBox(mpi.Whole(row), 0, mpio.Box{Global: global, Start: []int{1, 0}, Shape: []int{1, 6}}); err != nil {
			return err
		}
		fmt.Println(f.Size(), "bytes; the second row is", row)
		return f.Close()
	})
	// Output: 96 bytes; the second row is [0 0 1 1 2 2]
}

func ExampleFile_WriteOrdered() {
	path, remove := temporary()
	defer remove()

	example.Run(3, func(world *mpi.Comm) error {
		f, err := mpio.Create(world, path)
		if err != nil {
			return err
		}
		defer f.Discard() //nolint:errcheck // it does nothing after Close
		if _, err := f.WriteOrdered(0, mpi.Whole(fmt.Appendf(nil, "rank %d was here\n", world.Rank()))); err != nil {
			return err
		}
		return f.Close()
	})

	text, _ := os.ReadFile(path)
	fmt.Print(string(text))
	// Output:
	// rank 0 was here
	// rank 1 was here
	// rank 2 was here
}
