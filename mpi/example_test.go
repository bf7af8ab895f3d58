package mpi_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/nempi/nempi/datatype"
	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/example"
)

// A message from one rank to another.
func ExampleSend() {
	example.Run(2, func(world *mpi.Comm) error { // in a program: mpi.Run, under mpirun -n 2
		if world.Rank() == 0 {
			return mpi.Send(world, []float64{1.5, 2.5}, 1, 7)
		}
		buf := make([]float64, 10)
		status, err := mpi.Recv(world, buf, mpi.AnySource, mpi.AnyTag)
		if err != nil {
			return err
		}
		fmt.Println(buf[:status.Count], "from", status.Source, "with tag", status.Tag)
		return nil
	})
	// Output:
	// [1.5 2.5] from 0 with tag 7
}

// A message that is longer than its buffer.
func ExampleRecv() {
	example.Run(2, func(world *mpi.Comm) error { // in a program: mpi.Run, under mpirun -n 2
		if world.Rank() == 0 {
			return mpi.Send(world, []int{1, 2, 3}, 1, 0)
		}
		buf := make([]int, 2)
		_, err := mpi.Recv(world, buf, 0, 0)
		fmt.Println(buf, errors.Is(err, mpi.ErrTruncated))
		return nil
	})
	// Output:
	// [1 2] true
}

// The receiver need not know the length.
func ExampleRecvAppend() {
	example.Run(2, func(world *mpi.Comm) error { // in a program: mpi.Run, under mpirun -n 2
		if world.Rank() == 0 {
			return mpi.Send(world, []byte("world"), 1, 0)
		}
		text, _, err := mpi.RecvAppend(world, []byte("hello, "), 0, 0)
		fmt.Println(string(text))
		return err
	})
	// Output:
	// hello, world
}

// Each rank passes a value round a ring, in place.
func ExampleSendrecv() {
	example.Run(3, func(world *mpi.Comm) error { // in a program: mpi.Run, under mpirun -n 3
		me, n := world.Rank(), world.Size()
		buf := []int{10 * me}
		_, err := mpi.Sendrecv(world, buf, (me+n-1)%n, 0, buf, (me+1)%n, 0)
		fmt.Println(me, "has", buf)
		return err
	})
	// Unordered output:
	// 0 has [20]
	// 1 has [0]
	// 2 has [10]
}

// Two ranks swap values, and could compute meanwhile.
func ExampleWaitAll() {
	example.Run(2, func(world *mpi.Comm) error { // in a program: mpi.Run, under mpirun -n 2
		other := 1 - world.Rank()
		in, out := make([]int, 1), []int{100 + world.Rank()}
		err := mpi.WaitAll(mpi.Irecv(world, in, other, 0), mpi.Isend(world, out, other, 0))
		fmt.Println(world.Rank(), "got", in)
		return err
	})
	// Unordered output:
	// 0 got [101]
	// 1 got [100]
}

// One of two receives is answered, and the other is cancelled.
func ExampleWaitAny() {
	example.Run(2, func(world *mpi.Comm) error { // in a program: mpi.Run, under mpirun -n 2
		if world.Rank() == 1 {
			return mpi.SendValue(world, 42, 0, 2)
		}
		a, b := make([]int, 1), make([]int, 1)
		first, second := mpi.Irecv(world, a, 1, 1), mpi.Irecv(world, b, 1, 2)
		i, _, err := mpi.WaitAny(context.Background(), first, second)
		if err != nil {
			return err
		}
		first.Cancel()
		_, err = first.Wait()
		fmt.Println(i, b, errors.Is(err, context.Canceled))
		return nil
	})
	// Output:
	// 1 [42] true
}

// The middle column of a 3 by 3 matrix.
func ExampleStrided() {
	example.Run(2, func(world *mpi.Comm) error { // in a program: mpi.Run, under mpirun -n 2
		if world.Rank() == 0 {
			matrix := []int{1, 2, 3, 4, 5, 6, 7, 8, 9}
			return mpi.SendView(world, mpi.Strided(matrix[1:], 3, 1, 3), 1, 0)
		}
		column := make([]int, 3)
		_, err := mpi.Recv(world, column, 0, 0)
		fmt.Println(column)
		return err
	})
	// Output:
	// [2 5 8]
}

// A message lands on the diagonal of a 3 by 3 matrix.
func ExampleTyped() {
	example.Run(2, func(world *mpi.Comm) error { // in a program: mpi.Run, under mpirun -n 2
		if world.Rank() == 0 {
			return mpi.Send(world, []int{1, 2, 3}, 1, 0)
		}
		diagonal := datatype.Must(datatype.Vector(3, 1, 4, datatype.Int))
		matrix := make([]int, 9)
		_, err := mpi.RecvView(world, mpi.Typed(matrix, 1, diagonal), 0, 0)
		fmt.Println(matrix)
		return err
	})
	// Output:
	// [1 0 0 0 2 0 0 0 3]
}

// Every rank gets the root's slice.
func ExampleBcast() {
	example.Run(2, func(world *mpi.Comm) error { // in a program: mpi.Run, under mpirun -n 2
		buf := make([]int, 2)
		if world.Rank() == 0 {
			buf = []int{4, 2}
		}
		err := mpi.Bcast(world, buf, 0)
		fmt.Println(world.Rank(), "has", buf)
		return err
	})
	// Unordered output:
	// 0 has [4 2]
	// 1 has [4 2]
}

// A sum in place, element by element.
func ExampleAllreduce() {
	example.Run(4, func(world *mpi.Comm) error { // in a program: mpi.Run, under mpirun -n 4
		buf := []int{1, world.Rank()}
		err := mpi.Allreduce(world, buf, buf, mpi.Sum)
		if world.Rank() == 0 {
			fmt.Println(buf)
		}
		return err
	})
	// Output:
	// [4 6]
}

// The least value, and the rank that holds it.
func ExampleMinLoc() {
	example.Run(3, func(world *mpi.Comm) error { // in a program: mpi.Run, under mpirun -n 3
		mine := mpi.Loc[float64]{Value: []float64{2.5, 0.5, 1.5}[world.Rank()], Index: world.Rank()}
		least, err := mpi.AllreduceValue(world, mine, mpi.MinLoc)
		if world.Rank() == 0 {
			fmt.Println(least.Value, "on rank", least.Index)
		}
		return err
	})
	// Output:
	// 0.5 on rank 1
}

// Only the root needs room for the result.
func ExampleGather() {
	example.Run(3, func(world *mpi.Comm) error { // in a program: mpi.Run, under mpirun -n 3
		var squares []int
		if world.Rank() == 0 {
			squares = make([]int, world.Size())
		}
		err := mpi.Gather(world, squares, []int{world.Rank() * world.Rank()}, 0)
		if world.Rank() == 0 {
			fmt.Println(squares)
		}
		return err
	})
	// Output:
	// [0 1 4]
}

// A matrix with a row on each rank is transposed.
func ExampleAlltoall() {
	example.Run(2, func(world *mpi.Comm) error { // in a program: mpi.Run, under mpirun -n 2
		row, column := []int{10 * world.Rank(), 10*world.Rank() + 1}, make([]int, 2)
		err := mpi.Alltoall(world, column, row)
		fmt.Println(row, "becomes", column)
		return err
	})
	// Unordered output:
	// [0 1] becomes [0 10]
	// [10 11] becomes [1 11]
}

// The even ranks and the odd ones each add up their numbers.
func ExampleComm_Split() {
	example.Run(4, func(world *mpi.Comm) error { // in a program: mpi.Run, under mpirun -n 4
		half, err := world.Split(world.Rank()%2, 0)
		if err != nil {
			return err
		}
		sum, err := mpi.AllreduceValue(half, world.Rank(), mpi.Sum)
		fmt.Println(world.Rank(), "sees", sum)
		return errors.Join(err, half.Free())
	})
	// Unordered output:
	// 0 sees 2
	// 1 sees 4
	// 2 sees 2
	// 3 sees 4
}

// A rank's neighbours on a grid that is chosen to fit.
func ExampleComm_Cart() {
	example.Run(6, func(world *mpi.Comm) error { // in a program: mpi.Run, under mpirun -n 6
		grid, err := world.Cart([]int{0, 0}, nil)
		if err != nil {
			return err
		}
		if grid.Rank() == 2 {
			up, down := grid.Shift(0, 1)
			fmt.Println(grid.Dims(), grid.Coords(2), up, down)
		}
		return grid.Free()
	})
	// Output:
	// [3 2] [1 0] 0 4
}
