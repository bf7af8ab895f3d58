package nemesis

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/nempi/nempi/internal/seeded"
)

var anyLength = rapid.OneOf(rapid.IntRange(0, 2*inlineBytes), rapid.IntRange(0, 2200), rapid.IntRange(MaxPayload-65, MaxPayload))

// Senders stop for any time between taking a cell and pushing it, and the
// receiver between taking the list and releasing each cell.
func TestQueueAgainstAList(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		q, filling := &queue{queueWords: new(queueWords)}, byte(0)
		contents := map[int][]byte{} // of every cell in use
		var held, pushed, received []int
		t.Repeat(map[string]func(*rapid.T){
			"take": func(t *rapid.T) {
				n := anyLength.Draw(t, "length")
				for range rapid.IntRange(1, 30).Draw(t, "cells") {
					index, ok := q.take(n)
					if !ok {
						for free := range allCells {
							require.False(t, contents[free] == nil && cellClasses[classOf(free)].size >= n, "cell %d would do", free)
						}
						return
					}
					require.Nil(t, contents[index], "cell %d was taken twice", index)
					filling++
					contents[index] = bytes.Repeat([]byte{filling}, n)
					copy(q.payload(index), contents[index])
					held = append(held, index)
				}
			},
			"push": func(t *rapid.T) {
				for range rapid.IntRange(0, len(held)).Draw(t, "cells") {
					i := rapid.IntRange(0, len(held)-1).Draw(t, "which")
					q.push(held[i])
					pushed = append(pushed, held[i])
					held = slices.Delete(held, i, i+1)
				}
			},
			"takeAll": func(t *rapid.T) {
				var got []int
				for link := q.takeAll(); link != 0; link = q.cells[link-1].next {
					got = append(got, int(link-1))
				}
				require.Equal(t, pushed, got)
				pushed, received = nil, append(received, got...)
			},
			"release": func(t *rapid.T) {
				n := rapid.IntRange(0, len(received)).Draw(t, "cells")
				for _, index := range received[:n] {
					require.True(t, bytes.Equal(contents[index], q.payload(index)), "cell %d was overwritten", index)
					q.release(index)
					delete(contents, index)
				}
				received = received[n:]
			},
		})
	})
}
