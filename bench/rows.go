package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// standardRows are the rows of the table, as family/ranks/kind/bytes. docs/performance.md says what each kind does.
var standardRows = strings.Fields(`
	p2p/2/pingpong/8 p2p/2/pingpong/1K p2p/2/pingpong/256K p2p/2/pingpong/1M
	p2p/2/wildcard/8
	p2p/2/ssend/8
	p2p/2/unsized/1K
	p2p/2/fresh/8K p2p/2/fresh/64K p2p/2/fresh/1M p2p/2/fresh/16M
	p2p/2/halo/1K p2p/2/halo/32K p2p/2/halo/512K
	p2p/2/stream/8 p2p/2/stream/64K p2p/2/stream/1M
	p2p/2/duplex/1M
	p2p/2/deep/8
	p2p/2/waitany/8
	p2p/8/ring/8
	p2p/2/start/0
	p2p/32/start/0
	views/2/column/1M
	views/2/blocks/1M
	coll/2/barrier/0
	coll/2/allreduce/8 coll/2/allreduce/1K coll/2/allreduce/64K coll/2/allreduce/1M
	coll/2/iallreduce/8 coll/2/iallreduce/64K
	coll/2/bcast/8 coll/2/bcast/64K coll/2/bcast/1M
	coll/2/reduce/8
	coll/2/gather/1K
	coll/2/allgather/8 coll/2/allgather/64K
	coll/2/alltoall/64K
	coll/2/alltoallv/1K
	coll/2/reducescatter/64K
	coll/2/split/0
	coll/8/barrier/0
	coll/8/allreduce/8 coll/8/allreduce/1M
	coll/8/iallreduce/8
	coll/8/bcast/64K
	coll/8/alltoall/1K
	coll/8/alltoallv/1K
	plan/2/planned/1K plan/2/planned/32K
	alloc/2/pingpong/64K alloc/2/pingpong/1M
	alloc/2/stream/1M
	alloc/2/fresh/1M alloc/2/fresh/16M
	alloc/2/give/64K alloc/2/give/1M alloc/2/give/16M
	alloc/2/bcast/1M
	alloc/2/allreduce/1M
	tcp/2/pingpong/8 tcp/2/pingpong/64K
	tcp/2/stream/8 tcp/2/stream/1M
	tcp/2/allreduce/8
	rma/2/put/8
	rma/2/fetchadd/8
	rma/2/get/64K
	rma/2/accumulate/8K
	rma/2/getcreated/8 rma/2/getcreated/64K
`)

// maxBytes keeps a row's counts within a C int, and its buffers within memory.
const maxBytes = 64 << 20

// A row is one loop at one size.
type row struct {
	family string // tcp sends over loopback, and alloc takes its buffers from the MPI; the others only group rows
	ranks  int
	kind   string
	bytes  int
}

func (r row) String() string {
	return fmt.Sprintf("%s/%d/%s/%s", r.family, r.ranks, r.kind, shortSize(r.bytes))
}

var rowName = regexp.MustCompile(`^(\w+)/(\d{1,4})/(\w+)/(\d{1,9})([KM]?)$`)

func parseRow(name string) (row, error) {
	m := rowName.FindStringSubmatch(name)
	if m == nil {
		return row{}, fmt.Errorf("want FAMILY/RANKS/KIND/BYTES, such as %s", standardRows[0])
	}
	ranks, _ := strconv.Atoi(m[2]) // the pattern lets only short numbers pass
	bytes, _ := strconv.Atoi(m[4])
	r := row{m[1], ranks, m[3], bytes << map[string]int{"K": 10, "M": 20}[m[5]]}
	standard := func(pattern string) bool {
		return slices.ContainsFunc(standardRows, regexp.MustCompile(pattern).MatchString)
	}
	forPairs := r.kind != "ring" && r.kind != "start" && !standard("^coll/.*/"+r.kind+"/")
	switch {
	case !standard("^" + r.family + "/"):
		return r, fmt.Errorf("no family %q", r.family)
	case !standard(`/\d+/` + r.kind + "/"):
		return r, fmt.Errorf("no kind %q", r.kind)
	case forPairs && r.ranks != 2:
		return r, fmt.Errorf("%s needs 2 ranks", r.kind)
	case r.ranks < 1:
		return r, errors.New("a job needs a rank")
	case r.bytes > maxBytes:
		return r, fmt.Errorf("a row has at most %s bytes", shortSize(maxBytes))
	}
	return r, nil
}

// pickRows returns those of the named rows that match pattern. No names stands for the standard rows.
func pickRows(names []string, pattern string) (rows []row, err error) {
	re, err := regexp.Compile(pattern)
	if err != nil {
		return nil, fmt.Errorf("-rows: %w", err)
	}
	if len(names) == 0 {
		names = standardRows
	}
	for _, name := range names {
		r, err := parseRow(name)
		if err != nil {
			return nil, fmt.Errorf("row %s: %w", name, err)
		}
		if re.MatchString(name) {
			rows = append(rows, r)
		}
	}
	if len(rows) == 0 {
		return nil, fmt.Errorf("-rows %q matches no row; names look like %v", pattern, standardRows[0])
	}
	return rows, nil
}

func (r row) job() job {
	j := job{program: "loops", ranks: r.ranks, tcp: r.family == "tcp", alloc: r.family == "alloc"}
	if r.kind != "start" {
		j.points = []point{{kind: r.kind, bytes: r.bytes}}
	}
	return j
}
