package layout

import (
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	benchMessage = 1 << 20
	benchSlot    = 32 << 10
	benchSlots   = 8
)

// eachLayout runs f on several layouts of about benchMessage packed bytes.
// Compare with -tags portable to see what the assembly gains.
func eachLayout(b *testing.B, f func(b *testing.B, newBuffer func() Buffer)) {
	memory := func() []byte {
		mem := make([]byte, 4*benchMessage)
		for i := range mem {
			mem[i] = byte(i)
		}
		return mem
	}
	run := func(name string, build func() (Buffer, error)) {
		b.Run(name, func(b *testing.B) {
			f(b, func() Buffer {
				buf, err := build()
				require.NoError(b, err)
				b.SetBytes(int64(buf.Size()))
				return buf
			})
		})
	}
	for _, block := range []int{1, 4, 8, 16, 24, 32, 64, 128, 512} {
		run(fmt.Sprintf("block=%d", block), func() (Buffer, error) {
			return Strided(memory(), Byte, benchMessage/block, block, 2*block)
		})
	}
	run("subarray", func() (Buffer, error) {
		return Typed(memory(), 1, must(Subarray([]int{64, 64, 64}, []int{64, 62, 32}, []int{0, 1, 8}, false, For[float64]())))
	})
	run("fields", func() (Buffer, error) {
		fields := must(Struct([]int{1, 1}, []int{0, 16}, []*Type{For[float64](), For[int32]()}))
		return Typed(memory(), benchMessage/12, fields)
	})
}

func must(t *Type, err error) *Type {
	if err != nil {
		panic(err)
	}
	return t
}

func BenchmarkPack(b *testing.B)   { benchmarkAlone(b, (*Buffer).Pack) }
func BenchmarkUnpack(b *testing.B) { benchmarkAlone(b, (*Buffer).Unpack) }

func benchmarkAlone(b *testing.B, move func(*Buffer, []byte, int)) {
	eachLayout(b, func(b *testing.B, newBuffer func() Buffer) {
		buf, slot := newBuffer(), make([]byte, benchSlot)
		for b.Loop() {
			for at := 0; at < buf.Size(); at += benchSlot {
				move(&buf, slot[:min(benchSlot, buf.Size()-at)], at)
			}
		}
	})
}

// BenchmarkBounce sends a message back and forth between two cores through a
// ring of slots, so that every line of a slot changes caches, as in a real send.
func BenchmarkBounce(b *testing.B) {
	if runtime.GOMAXPROCS(0) < 2 {
		b.Skip("needs two cores")
	}
	eachLayout(b, func(b *testing.B, newBuffer func() Buffer) {
		var rings [2]benchRing
		near, far := newBuffer(), newBuffer()
		for i := range rings {
			rings[i].data = make([]byte, benchSlots*benchSlot)
		}
		side := func(buf *Buffer, me int) {
			for i := range b.N {
				if i%2 == me {
					rings[me].pass(buf, false, buf.Pack)
				} else {
					rings[1-me].pass(buf, true, buf.Unpack)
				}
			}
		}
		b.ResetTimer()
		done := make(chan struct{})
		go func() { side(&far, 1); close(done) }()
		side(&near, 0)
		<-done
	})
}

type benchRing struct {
	data  []byte
	slots [benchSlots]struct {
		_    [128]byte
		full atomic.Bool
	}
}

// pass moves a whole message, waiting for each slot to be full or empty.
func (r *benchRing) pass(buf *Buffer, full bool, move func([]byte, int)) {
	for at := 0; at < buf.Size(); at += benchSlot {
		i := at / benchSlot % benchSlots
		for r.slots[i].full.Load() != full {
			continue
		}
		move(r.data[i*benchSlot:][:min(benchSlot, buf.Size()-at)], at)
		r.slots[i].full.Store(!full)
	}
}

// BenchmarkSmallMessage is all that a small message asks of this package.
func BenchmarkSmallMessage(b *testing.B) {
	s := []float64{1}
	for b.Loop() {
		buf := Dense(Bytes(s), For[float64]())
		if _, ok := buf.Contiguous(); !ok || !buf.Accepts(buf.Item().Sig(), buf.Size()) {
			b.Fatal("refused")
		}
	}
}
