// Package scratch pools short-lived memory, so that a call which needs some
// allocates nothing once warm.
package scratch

import (
	"math/bits"
	"sync"
)

// minLog makes the smallest block a cache line, which is aligned for any type.
const minLog = 6

// A Block is borrowed memory, with no pointers in it and any contents.
type Block struct{ Bytes []byte }

// pools holds blocks by the logarithm of their size, rounded up.
var pools [bits.UintSize + 1]sync.Pool

func class(n int) int { return max(bits.Len(uint(max(n, 1)-1)), minLog) }

// Get borrows a block of n bytes.
func Get(n int) *Block {
	b, _ := pools[class(n)].Get().(*Block)
	if b == nil || cap(b.Bytes) < n {
		// Long blocks are not rounded up to their class, which could double them.
		return &Block{Bytes: make([]byte, n, (max(n, 1)+1<<minLog-1)&^(1<<minLog-1))}
	}
	b.Bytes = b.Bytes[:n]
	return b
}

// Put returns the block. Nothing may use its memory afterwards.
func (b *Block) Put() { pools[class(cap(b.Bytes))].Put(b) }
