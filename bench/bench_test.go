package main

import (
	"encoding/xml"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func threeMPIs() *bench {
	return &bench{mpis: []*library{{name: "a|b", family: mpich}, {name: "c", family: openMPI}, {name: "nempi"}}}
}

func TestTable(t *testing.T) {
	b := threeMPIs()
	b.lines = []float64{nearLine, nearLine, farLine}
	var err error
	b.rows, err = pickRows(nil, "p2p/2/pingpong")
	require.NoError(t, err)
	require.Equal(t, "**Median ratio 0.50. Rows lost: 1 of 3. Worst: 2.00, in `p2p/2/pingpong/1K`.**\n\nLost: `p2p/2/pingpong/1K` (2.00).\n"+`
| row | cores | a\|b | c | nempi | ratio | other state |
|---|---|--:|--:|--:|--:|--:|
| p2p/2/pingpong/8 | far | 400 ns | 1.00 µs | 200 ns | 0.50 | 0.25 |
| p2p/2/pingpong/1K | near | – | 1.00 ms | 2.00 ms | 2.00 | – |
| p2p/2/pingpong/256K | any | – | failed | 3.00 s | – | – |
| p2p/2/pingpong/1M | any | 100 ns | – | 5.00 ns | 0.050 | – |

A bare cache line took 60.0 ns at best, and 60.0 ns in the median.
`, b.showTable([]samples{
		{both(200, 400), both(300, 999.7), both(50, 200)},
		{nil, at(nearLine, 1e6), at(nearLine, 2e6)},
		{nil, {}, {{ns: 3e9}}},
		{{{ns: 100}}, nil, {{ns: 5}}},
	}))
}

func TestHeadline(t *testing.T) {
	rows := []row{{"p2p", 2, "a", 1}, {"p2p", 2, "b", 1}, {"p2p", 2, "c", 1}, {"p2p", 2, "d", 1}}
	require.Equal(t, "**Median ratio 0.70. Rows lost: 0 of 4. Worst: 1.00, in `p2p/2/b/1`.**\n\n", headline(rows, []float64{0.001, 1, 0.8, 0.6}))
	require.Contains(t, headline(rows, []float64{math.NaN(), 1.1, failed, 0.6}), "Median ratio 1.10. Rows lost: 2 of 3. Worst: failed, in `p2p/2/c/1`")
	require.Empty(t, headline(rows[:1], []float64{math.NaN()}))
}

func TestRows(t *testing.T) {
	rows, err := pickRows(nil, "")
	require.NoError(t, err)
	for i, r := range rows {
		require.Equal(t, standardRows[i], r.String())
	}
	rows, err = pickRows([]string{"tcp/3/bcast/32K", "alloc/2/give/1000"}, "")
	require.NoError(t, err)
	require.Equal(t, []row{{"tcp", 3, "bcast", 32768}, {"alloc", 2, "give", 1000}}, rows)
	require.True(t, rows[0].job().tcp)
	require.Equal(t, []string{"8000000", "alloc", "line", "give,1000,0"}, rows[1].job().arguments(8*time.Millisecond, "line"))
}

func TestParseResult(t *testing.T) {
	r, err := parseResult("a warning\nns 1 5.5 60 61\nns 0 7 0 0\nns 1 6 61 250\nfield 2x1 aa", 2)
	require.NoError(t, err)
	require.Equal(t, result{[][]batch{{{7, 0, 0}}, {{5.5, 60, 61}, {6, 61, 250}}}, "2x1 aa"}, r)
	for output, want := range map[string]string{"ns 0 7 0 0": "no time for figure 1", "ns 2 7 0 0": `printed "ns 2`, "ns 0 7": `printed "ns 0 7"`} {
		_, err := parseResult(output, 2)
		require.ErrorContains(t, err, want)
	}
}

// Each MPI's launcher is a script, which fails when the rounds so far have left it a file.
func TestOneFailureVoidsOnlyNempisRuns(t *testing.T) {
	b := threeMPIs()
	b.rounds, b.timeout, b.log = 3, time.Minute, io.Discard
	for _, l := range b.mpis {
		l.release, l.launcher = "5", filepath.Join(t.TempDir(), "mpiexec")
		require.NoError(t, os.WriteFile(l.launcher, []byte(`#!/bin/sh
			rm "$0.ran" 2>/dev/null && exit 1
			: >"$0.ran"`), 0o700))
	}
	got, err := b.inTurns(t.Context(), row{"p2p", 2, "start", 0}.job())
	require.NoError(t, err)
	require.Len(t, got.figures[0][0], 2)
	require.Equal(t, []batch{}, got.figures[0][2])
	require.Equal(t, 1, b.failures)
}

func TestCliffs(t *testing.T) {
	points := []point{{"bcast", 1, 0}, {"bcast", 2, 0}, {"bcast", 4, 0}, {"bcast", 3, 1}, {"bcast", 7, 1}, {"stream", 3, 1}, {"stream", 7, 1}}
	times := [][]float64{{10, 10, 10}, {90, 10, 25}, {90, 30, 75}, {1, 1, 300}, {1, 1, 900}, {1, 1, 9000}, {1, 1, math.NaN()}}
	require.Equal(t, []int{2, 4}, cliffs(points, times))

	out := threeMPIs().showCliffs(points, times)
	require.Contains(t, out, "| bcast | aligned | c (3.0) | 2 → 4 | 25.0 ns → 75.0 ns | 3.00 | 2.50 |\n")
	require.Contains(t, out, "| bcast | unaligned | – | 3 → 7 | 300 ns → 900 ns | 3.00 | 900.00 |\n")
	require.Contains(t, out, "at 1 of 7 sizes")
}

func TestPlotsOfCoresThatMoved(t *testing.T) {
	points := []point{{"pingpong", 1, 0}, {"pingpong", 2, 0}, {"stream", 1, 0}, {"stream", 2, 0}}
	stayed, moved := samples{nil, nil, both(100, 400)}, samples{nil, nil, at(farLine, 400)}
	for name, latency := range map[string][]samples{"one size": {stayed, moved}, "no size": {moved, moved}} {
		b := threeMPIs()
		b.out, b.log, b.lines = t.TempDir(), io.Discard, []float64{nearLine}
		require.NoError(t, b.savePlots(points, append(latency, stayed, stayed), near), name)
		for file, cores := range map[string]string{"latency.svg": "on any cores", "bandwidth.svg": "on near cores"} {
			svg, err := os.ReadFile(filepath.Join(b.out, file))
			require.NoError(t, err)
			require.Contains(t, string(svg), cores, name)
			require.Contains(t, string(svg), ">nempi<", name)
		}
	}
}

func TestSweepPoints(t *testing.T) {
	points := sweepPoints(maxBytes)
	require.Contains(t, points, point{"pingpong", 1, 0})
	require.Contains(t, points, point{"allreduce", 64 << 20, 0})
	for _, p := range points {
		require.LessOrEqual(t, p.bytes, maxBytes)
		require.True(t, p.skew == 0 || p.bytes/p.skew%2 == 1, "%v", p)
	}
}

func TestPeers(t *testing.T) {
	var ch3, ch4, four library
	require.NoError(t, ch3.identify("MPICH Version:\t3.4.3\nMPICH Device:\tch3:nemesis\n"))
	require.NoError(t, ch4.identify("MPICH Version:\t4.0.2\nMPICH Device:\tch4:ucx\n"))
	require.NoError(t, four.identify("Open MPI v4.1.4, package: Debian OpenMPI"))
	require.ErrorContains(t, new(library).identify("Other MPI 1"), "only MPICH and Open MPI")
	require.Equal(t, "MPICH 3.4.3 (ch3:nemesis)", ch3.version)

	tcp, crowded, start := row{"tcp", 2, "stream", 8}.job(), row{"p2p", 8, "ring", 8}.job(), row{"p2p", 32, "start", 0}.job()
	require.True(t, ch3.suits(tcp, 2) && ch4.suits(start, 2) && ch4.suits(crowded, 8) && four.suits(crowded, 2))
	require.False(t, ch4.suits(tcp, 2) || ch3.suits(crowded, 2))
	args, env := four.command(crowded, 2)
	require.Equal(t, "--oversubscribe --bind-to none -n 8 loops", strings.Join(args, " "))
	require.Contains(t, env, "OMPI_MCA_btl=self,vader")
}

func TestDifferentFields(t *testing.T) {
	_, err := sameField(threeMPIs().mpis, [][]string{nil, {"2x1 aa"}, {"2x1 aa", "2x1 ab"}})
	require.ErrorContains(t, err, `c gave "2x1 aa", and nempi gave "2x1 ab"`)
}

func TestTimeout(t *testing.T) {
	_, err := execute(t.Context(), time.Millisecond, nil, "sleep", []string{"60"})
	require.EqualError(t, err, "sleep: timed out after 1ms")
}

func TestBadFlags(t *testing.T) {
	for args, want := range map[string]string{
		"-rows nothing": "matches no row", "-rows (": "-rows: error parsing", "-parts plots": `no part "plots"`,
		"-rounds 0": "must be positive", "-mpi name": "NAME=PREFIX", "-largest 67108865": "-largest must be",
		"-parts heat -mpi x=absent": "-mpi x: ", "-page absent.md": "-page: open", "-page go.mod": "needs a line",
		"-parts heat -page x": "need the part table", "pingpong": "want FAMILY/RANKS/KIND/BYTES", "udp/2/ring/8": `no family "udp"`,
		"p2p/2/scan/8": `no kind "scan"`, "p2p/3/fresh/8": "needs 2 ranks", "coll/0/bcast/8": "needs a rank", "p2p/2/fresh/65M": "at most 64M",
	} {
		require.ErrorContains(t, run(t.Context(), strings.Fields(args), io.Discard, io.Discard), want, args)
	}
}

func TestAlone(t *testing.T) {
	var out strings.Builder
	dir := t.TempDir()
	page := filepath.Join(dir, "page.md")
	require.NoError(t, os.WriteFile(page, []byte("above\n"+tableStart+"stale\n"+tableEnd+"below\n"), 0o600))
	args := strings.Fields("-parts table,sweep,heat -search=false -rows 2/start|rma/2/put -rounds 1 -batch 100us -largest 2 -heat-steps 20")
	args = append(args, "-out", dir, "-page", page)
	require.NoError(t, run(t.Context(), args, &out, t.Output()))
	const put = `\| rma/2/put/8 \| \w+ \| [\d.]+ .s \| – \| – \|`
	for _, want := range []string{"nempi runs alone", put, "## Cliffs", `\| communication \| \d`} {
		require.Regexp(t, want, out.String())
	}
	written, err := os.ReadFile(page)
	require.NoError(t, err)
	require.Regexp(t, `(?s)^above\n`+tableStart+`.*- nempi: .*`+put+`.*`+tableEnd+`below\n$`, string(written))
	require.NotContains(t, string(written), "stale")
	for _, c := range charts {
		svg, err := os.ReadFile(filepath.Join(dir, c.file))
		require.NoError(t, err)
		require.NoError(t, xml.Unmarshal(svg, new(struct{})))
		require.Contains(t, string(svg), ">nempi<")
	}
	require.ErrorContains(t, run(t.Context(), args, &out, t.Output()), "latency.svg exists; pass -overwrite")
}

func TestHeatTimesTheExamplesSolver(t *testing.T) {
	example, err := os.ReadFile("../examples/heat/tile.go")
	require.NoError(t, err)
	timed, err := os.ReadFile("heat/tile.go")
	require.NoError(t, err)
	require.Equal(t, string(example), string(timed), "copy the example's tile.go to heat/")
}
