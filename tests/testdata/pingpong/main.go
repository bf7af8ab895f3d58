// Pingpong times a message one way between two ranks, in several forms:
//
//	pingpong ROUNDS BYTES unchanged|fresh FORM...
//
// A round is a batch of each form, so that a change in where the cores lie affects all
// alike. It prints each form's median time, and its median ratio to the first form.
// Fresh data has every cache line written before the send, and read after the receive.
package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/nempi/nempi/mpi"
)

const line = 64

func ok[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A form is a way to pass a message: out is where to write it, and receive returns where to read it.
type form struct {
	out     func() []byte
	send    func()
	receive func() []byte
}

func plain(c *mpi.Comm, dst, src []byte) form {
	peer := 1 - c.Rank()
	return form{
		func() []byte { return src },
		func() { ok(0, mpi.Send(c, src, peer, 0)) },
		func() []byte { return dst[:ok(mpi.Recv(c, dst, peer, 0)).Count] },
	}
}

func newForm(ctx context.Context, c *mpi.Comm, name string, size int) form {
	heap, shared := func() []byte { return make([]byte, size) }, func() []byte { return ok(mpi.Alloc[byte](c, size)) }
	switch name {
	case "make":
		return plain(c, heap(), heap())
	case "WithContext":
		return plain(c.WithContext(ctx), heap(), heap())
	case "from":
		return plain(c, heap(), shared())
	case "into":
		return plain(c, shared(), heap())
	case "both":
		return plain(c, shared(), shared())
	case "Give":
		block, peer := shared(), 1-c.Rank()
		return form{
			func() []byte { return block },
			func() { ok(0, mpi.Give(c, block, peer, 0)) },
			func() []byte {
				taken, _, err := mpi.Take[byte](c, peer, 0)
				block = ok(taken, err)
				return block
			},
		}
	}
	panic("no form " + name)
}

// batch returns the nanoseconds for each of an even number of messages.
func (f form) batch(rank, messages int, fresh bool) float64 {
	began := time.Now()
	for i := range messages {
		if i%2 == rank {
			for at, out := 0, f.out(); fresh && at < len(out); at += line {
				out[at] = byte(i)
			}
			f.send()
			continue
		}
		var wrong byte
		for at, in := 0, f.receive(); fresh && at < len(in); at += line {
			wrong |= in[at] ^ byte(i)
		}
		if wrong != 0 {
			panic("wrong data")
		}
	}
	return float64(time.Since(began)) / float64(messages)
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func main() {
	rounds, size, fresh, names := ok(strconv.Atoi(os.Args[1])), ok(strconv.Atoi(os.Args[2])), os.Args[3] == "fresh", os.Args[4:]
	messages := 2 * min(max(64<<20/size, 4), 10000)
	mpi.RunContext(func(ctx context.Context, c *mpi.Comm) error {
		var forms []form
		for _, name := range names {
			forms = append(forms, newForm(ctx, c, name, size))
		}
		times, ratios := make([][]float64, len(forms)), make([][]float64, len(forms))
		for round := range rounds {
			for i, f := range forms {
				times[i] = append(times[i], f.batch(c.Rank(), messages, fresh))
				ratios[i] = append(ratios[i], times[i][round]/times[0][round])
			}
		}
		for i := 0; i < len(names) && c.Rank() == 0; i++ {
			if fmt.Println(median(times[i]), "ns/"+names[i]); i > 0 {
				fmt.Println(median(ratios[i]), names[i]+"/"+names[0])
			}
		}
		return nil
	})
}
