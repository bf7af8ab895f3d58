package osu

import (
	"bytes"
	"crypto/subtle"
	"encoding/binary"

	"github.com/nempi/nempi/mpi"
)

// validate runs rounds in which every message has bytes of its own, and returns
// how many arrived wrong, over all ranks. A receive buffer starts as the inverse
// of what is due, so that any byte left out shows, as does any written in a gap.
func (b Benchmark) validate(t *trial, rounds int) (int, error) {
	seed := func(sender, round, message int) uint64 {
		return uint64((round*len(t.in)+message)*t.comm.Size() + sender)
	}
	want, ones := make([]byte, t.size), bytes.Repeat([]byte{0xff}, t.size)
	gaps := t.layout.gaps(t.size)
	wrong := 0
	for round := range rounds {
		for i, in := range t.in {
			fill(t.out[i], seed(t.comm.Rank(), round, i))
			fill(in, seed(t.peer, round, i))
			subtle.XORBytes(in, in, ones)
		}
		if err := b.round(t); err != nil {
			return 0, err
		}
		if !t.receives {
			continue
		}
		for i, in := range t.in {
			fill(want, seed(t.peer, round, i))
			subtle.XORBytes(want, want, gaps)
			if !bytes.Equal(in, want) {
				wrong++
			}
		}
	}
	return mpi.AllreduceValue(t.comm, wrong, mpi.Sum)
}

// gaps returns size bytes, which are 0xff where the layout sends nothing.
func (v vector) gaps(size int) []byte {
	mask := make([]byte, size)
	if v.set() {
		for i := range mask {
			if i%v.stride >= v.block || i/v.stride >= size/v.stride {
				mask[i] = 0xff
			}
		}
	}
	return mask
}

// fill writes a pattern that differs with the seed, and from word to word.
func fill(buf []byte, seed uint64) {
	const odd = 0x9e3779b97f4a7c15 // 2⁶⁴ over the golden ratio: its multiples spread evenly
	x := (seed + 1) * odd
	x = (x ^ x>>32) * odd
	for ; len(buf) >= 8; buf, x = buf[8:], x+odd {
		binary.LittleEndian.PutUint64(buf, x)
	}
	for i := range buf {
		buf[i] = byte(x >> (56 - 8*i))
	}
}
