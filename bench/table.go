package main

import (
	"context"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A row is one loop at one size. README.md says what each kind does.
type row struct {
	family string
	ranks  int
	kind   string
	bytes  int
}

var allRows = []row{
	{"p2p", 2, "pingpong", 8},
	{"p2p", 2, "pingpong", 1 << 10},
	{"p2p", 2, "pingpong", 1 << 20},
	{"p2p", 2, "fresh", 8 << 10},
	{"p2p", 2, "fresh", 64 << 10},
	{"p2p", 2, "fresh", 1 << 20},
	{"p2p", 2, "fresh", 16 << 20},
	{"p2p", 2, "stream", 8},
	{"p2p", 2, "stream", 64 << 10},
	{"p2p", 2, "stream", 1 << 20},
	{"p2p", 2, "stream", 4 << 20},
	{"p2p", 2, "duplex", 1 << 20},
	{"p2p", 2, "deep", 8},
	{"p2p", 8, "ring", 8},
	{"p2p", 2, "start", 0},
	{"p2p", 32, "start", 0},
	{"views", 2, "column", 1 << 20},
	{"views", 2, "blocks", 1 << 20},
	{"coll", 2, "barrier", 0},
	{"coll", 2, "allreduce", 8},
	{"coll", 2, "allreduce", 1 << 20},
	{"coll", 2, "bcast", 1 << 20},
	{"coll", 2, "alltoall", 64 << 10},
	{"coll", 8, "barrier", 0},
	{"coll", 8, "allreduce", 8},
	{"coll", 8, "allreduce", 1 << 20},
	{"coll", 8, "alltoall", 1 << 10},
	{"tcp", 2, "pingpong", 8},
	{"tcp", 2, "stream", 8},
	{"tcp", 2, "stream", 1 << 20},
	{"rma", 2, "put", 8},
	{"rma", 2, "fetchadd", 8},
}

func (r row) String() string {
	return fmt.Sprintf("%s/%d/%s/%s", r.family, r.ranks, r.kind, shortSize(r.bytes))
}

func (r row) job() job {
	j := job{program: "loops", ranks: r.ranks, tcp: r.family == "tcp"}
	if r.kind != "start" {
		j.args, j.figures = []string{r.kind, strconv.Itoa(r.bytes)}, 1
	}
	return j
}

func pickRows(pattern string) ([]row, error) {
	re, err := regexp.Compile(pattern)
	if err != nil {
		return nil, fmt.Errorf("-rows: %w", err)
	}
	rows := slices.DeleteFunc(slices.Clone(allRows), func(r row) bool { return !re.MatchString(r.String()) })
	if len(rows) == 0 {
		return nil, fmt.Errorf("-rows %q matches no row; names look like %v", pattern, allRows[0])
	}
	return rows, nil
}

func (b *bench) table(ctx context.Context) error {
	fmt.Fprintf(b.report, "\n## Rows\n\nTime for one operation, best of %d. The ratio is nempi's time over the best peer's.\n\n", b.rounds)
	b.printHead("family/ranks/kind/bytes")
	var ratios []float64
	for _, r := range b.rows {
		runs, err := b.inTurns(ctx, r.job(), b.rounds)
		if err != nil {
			return err
		}
		ratios = append(ratios, b.printTimes(r.String(), best(runs, 0)))
	}
	fmt.Fprint(b.report, summary(b.rows, ratios))
	return nil
}

// ratio returns the last time, which is nempi's, over the least of the others; NaN if no peer finished.
func ratio(times []float64) float64 {
	least := failed
	for _, t := range times[:len(times)-1] {
		if t < least {
			least = t
		}
	}
	if least == failed {
		return math.NaN()
	}
	return times[len(times)-1] / least
}

func summary(rows []row, ratios []float64) string {
	var logs, count float64
	var lost []string
	for i, r := range ratios {
		if math.IsNaN(r) {
			continue
		}
		logs += math.Log(r)
		count++
		if r > 1 {
			lost = append(lost, rows[i].String())
		}
	}
	if count == 0 {
		return ""
	}
	if lost == nil {
		lost = []string{"none"}
	}
	return fmt.Sprintf("\nGeometric mean of the ratios (%.0f of %d rows): %s. Rows that nempi loses: %s.\n",
		count, len(rows), showRatio(math.Exp(logs/count)), strings.Join(lost, ", "))
}
