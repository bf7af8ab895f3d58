// Command pipeline passes large frames through a chain of stages, one on each rank.
// Rank 0 draws each frame in a slice from Alloc. Every later rank takes it, changes
// it in place, and gives it on; so on one host no frame is ever copied. The last
// rank counts the bright pixels, and releases the frame for rank 0 to use again.
//
//	go run ./cmd/mpirun -n 4 ./examples/pipeline -frames 200 -side 2048
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/nempi/nempi/mpi"
)

const (
	maxSide = 1 << 14 // 256 MiB in a frame
	bright  = 128
)

const (
	tagFrame = iota
	tagEnd
)

func main() {
	frames := flag.Int("frames", 100, "how many frames")
	side := flag.Int("side", 2048, "a frame's width and height, in pixels of one byte")
	flag.Parse()
	mpi.Run(func(world *mpi.Comm) error { return run(world, *frames, *side, os.Stdout) })
}

func run(world *mpi.Comm, frames, side int, out io.Writer) error {
	if world.Size() < 2 {
		return errors.New("a pipeline needs at least 2 ranks; start it with mpirun -n 4")
	}
	if frames < 0 || side < 1 || side > maxSide {
		return fmt.Errorf("-frames must be at least 0 and -side 1 to %d; they are %d and %d", maxSide, frames, side)
	}
	if world.Rank() == 0 {
		return source(world, frames, side)
	}
	start := time.Now()
	seen, lit, err := stage(world)
	if err == nil && world.Rank() == world.Size()-1 {
		fmt.Fprintf(out, "%d frames through %d stages: %d bright pixels, %.0f frames a second\n",
			seen, world.Size(), lit, float64(seen)/time.Since(start).Seconds())
	}
	return err
}

// source draws the frames. It cannot run far ahead of the stages, because Give waits
// once 256 MiB are unreceived.
func source(world *mpi.Comm, frames, side int) error {
	for number := range frames {
		frame, err := mpi.Alloc[byte](world, side*side)
		if err != nil {
			return err
		}
		draw(frame, side, number)
		if err := mpi.Give(world, frame, 1, tagFrame); err != nil {
			return err
		}
	}
	return mpi.Send[byte](world, nil, 1, tagEnd)
}

// stage works on frames until the stream ends. The last stage gives each to ProcNull,
// which releases it.
func stage(world *mpi.Comm) (frames, lit int, err error) {
	next := world.Rank() + 1
	if next == world.Size() {
		next = mpi.ProcNull
	}
	for {
		frame, status, err := mpi.Take[byte](world, world.Rank()-1, mpi.AnyTag)
		if err != nil {
			return 0, 0, err
		}
		if next == mpi.ProcNull {
			lit += countBright(frame)
		} else {
			blur(frame)
		}
		if err := mpi.Give(world, frame, next, status.Tag); err != nil || status.Tag == tagEnd {
			return frames, lit, err
		}
		frames++
	}
}

// draw makes a pattern that moves from frame to frame.
func draw(frame []byte, side, number int) {
	for y := range side {
		row := frame[y*side:][:side]
		for x := range row {
			row[x] = byte((x + number) * y)
		}
	}
}

// blur averages each pixel with the next.
func blur(frame []byte) {
	for i := 1; i < len(frame); i++ {
		frame[i-1] = byte((uint(frame[i-1]) + uint(frame[i])) / 2)
	}
}

func countBright(frame []byte) (n int) {
	for _, pixel := range frame {
		n += int(pixel / bright)
	}
	return n
}
