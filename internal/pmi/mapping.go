package pmi

import (
	"fmt"
	"strconv"
	"strings"
)

// A block places perHost consecutive ranks on each of hosts hosts, from first.
type block struct{ first, hosts, perHost int }

// parseMapping returns the host of each of size ranks, from a pattern such as
// (vector,(0,2,4),(2,1,3)), which is repeated or cut to fit.
func parseMapping(pattern string, size int) ([]int, error) {
	blocks, ok := parseBlocks(pattern)
	if !ok {
		return nil, fmt.Errorf("pmi: the launcher's %s is malformed: %.80q", mappingKey, pattern)
	}
	hosts := make([]int, 0, size)
	for i := 0; len(hosts) < size; i++ {
		b := blocks[i%len(blocks)]
		for n := 0; n < b.hosts*b.perHost && len(hosts) < size; n++ {
			hosts = append(hosts, b.first+n/b.perHost)
		}
	}
	return hosts, nil
}

// parseBlocks returns at least one block, and none that is empty.
func parseBlocks(pattern string) ([]block, bool) {
	body, opened := strings.CutPrefix(pattern, "(vector,(")
	body, closed := strings.CutSuffix(body, "))")
	if !opened || !closed {
		return nil, false
	}
	var blocks []block
	for triple := range strings.SplitSeq(body, "),(") {
		fields := strings.Split(triple, ",")
		if len(fields) != 3 {
			return nil, false
		}
		var v [3]int
		for i, f := range fields {
			n, err := strconv.ParseUint(f, 10, 31)
			if err != nil || n == 0 && i > 0 {
				return nil, false
			}
			v[i] = int(n)
		}
		blocks = append(blocks, block{v[0], v[1], v[2]})
	}
	return blocks, true
}
