package pmi

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/nempi/nempi/internal/seeded"
)

var mappings = map[string][]int{
	"(vector,(0,1,1))":                   {0, 0, 0, 0},
	"(vector,(0,1,9))":                   {0, 0, 0, 0},
	"(vector,(0,2,1))":                   {0, 1, 0, 1, 0},
	"(vector,(0,2,2),(2,1,1))":           {0, 0, 1, 1, 2, 0, 0},
	"(vector,(0,2147483647,2147483647))": {0, 0},
	"(vector,(0,2,1),0)":                 {0, 1, 0},
	"(vector,[(0,2,1)]x2)":               {0, 1, 0, 1},
	"(vector,0,(1,1,3))":                 {0, 1, 1, 1},
	"(vector,2,[0,(1,1,2)]x2,3)":         {2, 0, 1, 1, 0, 1, 1, 3, 2},
	"(vector,[0,1]x2147483647,2)":        {0, 1, 0},
}

func TestMapping(t *testing.T) {
	for pattern, want := range mappings {
		require.Equal(t, want, parseMapping(pattern, len(want)), pattern)
	}
	for _, body := range []string{
		"", ",", ",()", ",(0,0,1)", ",(0,1,0)", ",(-1,1,1)", ",(0,1)", ",(0,1,1,1)", ",+1", ",0,", ",0)", ",(0,1,1",
		",[0]", ",[0]x", ",[0]x0", ",[]x2", ",[[0]x2]x2", ",2147483648", ",(0,1,9),junk",
	} {
		require.Nil(t, parseMapping("(vector"+body+")", 2), body)
	}
}

func TestHostileRepeatsCostNoMoreThanTheJob(t *testing.T) {
	pattern := "(vector" + strings.Repeat(",[(7,2147483647,2147483647)]x2147483647", 10_000) + ")"
	require.Equal(t, []int{7, 7, 7}, parseMapping(pattern, 3))
}

func TestMappingAgreesWithItsFullExpansion(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		small := func() int { return rapid.IntRange(1, 3).Draw(t, "n") }
		var items []string
		var all []int
		for range small() {
			var blocks []string
			var hosts []int
			for range small() {
				first, count, perHost := small()-1, small(), small()
				block := fmt.Sprintf("(%d,%d,%d)", first, count, perHost)
				if count*perHost == 1 {
					block = fmt.Sprint(first)
				}
				blocks = append(blocks, block)
				for host := range count {
					hosts = append(hosts, slices.Repeat([]int{first + host}, perHost)...)
				}
			}
			item, times := strings.Join(blocks, ","), small()
			if times > 1 {
				item = fmt.Sprintf("[%s]x%d", item, times)
			}
			items, all = append(items, item), append(all, slices.Repeat(hosts, times)...)
		}
		size := rapid.IntRange(1, 3*len(all)).Draw(t, "size")
		require.Equal(t, slices.Repeat(all, 3)[:size], parseMapping("(vector,"+strings.Join(items, ",")+")", size))
	})
}

// The job's size decides only where the result is cut.
func FuzzMapping(f *testing.F) {
	for pattern, want := range mappings {
		f.Add(pattern, uint8(len(want)))
	}
	f.Fuzz(func(t *testing.T, pattern string, size uint8) {
		hosts, longer := parseMapping(pattern, int(size)), parseMapping(pattern, 300)
		if longer == nil {
			require.Nil(t, hosts)
			return
		}
		require.Len(t, longer, 300)
		require.GreaterOrEqual(t, slices.Min(longer), 0)
		require.Equal(t, longer[:size], hosts)
	})
}
