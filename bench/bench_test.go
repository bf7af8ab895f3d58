package main

import (
	"encoding/xml"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func threeMPIs(report io.Writer) *bench {
	return &bench{report: report, mpis: []*library{{name: "a|b", family: mpich}, {name: "c", family: openMPI}, {name: "nempi"}}}
}

func TestTable(t *testing.T) {
	var out strings.Builder
	b := threeMPIs(&out)
	b.printHead("row")
	ratios := []float64{
		b.printTimes("won", best([][]result{{{ns: []float64{900}}, {ns: []float64{400}}}, {{ns: []float64{999.7}}}, {{ns: []float64{50}}}}, 0)),
		b.printTimes("lost", best([][]result{nil, {{ns: []float64{1e6}}}, {{ns: []float64{2e6}}}}, 0)),
		b.printTimes("alone", best([][]result{nil, {}, {{ns: []float64{3e9}}}}, 0)),
	}
	require.Equal(t, `| row | a\|b | c | nempi | ratio |
|---|--:|--:|--:|--:|
| won | 400 ns | 1.00 µs | 50.0 ns | 0.12 |
| lost | – | 1.00 ms | 2.00 ms | 2.00 |
| alone | – | failed | 3.00 s | – |
`, out.String())
	require.Equal(t, "\nGeometric mean of the ratios (2 of 3 rows): 0.50. Rows that nempi loses: p2p/2/pingpong/1K.\n", summary(allRows[:3], ratios))
	require.Contains(t, summary(allRows[:1], []float64{ratio([]float64{1, failed})}), "failed. Rows that nempi loses: p2p")
	require.Empty(t, summary(allRows[:1], []float64{math.NaN()}))
}

func TestCliffs(t *testing.T) {
	points := []point{{"bcast", 1, 0}, {"bcast", 2, 0}, {"bcast", 4, 0}, {"bcast", 3, 1}, {"bcast", 7, 1}, {"stream", 3, 1}}
	times := [][]float64{{10, 10, 10}, {90, 10, 25}, {90, 30, 75}, {1, 1, 300}, {1, 1, 900}, {1, 1, 9000}}
	require.Equal(t, []int{2, 4}, cliffs(points, times))

	var out strings.Builder
	threeMPIs(&out).printCliffs(points, times, []result{{ns: []float64{10, 25, 75, 300, 900, 9000}}, {ns: []float64{10, 70, 75, 300, 900, 9000}}})
	require.Contains(t, out.String(), "| bcast | aligned | 2 → 4 | 25.0 ns → 75.0 ns | 3.00 | 1 of 2 | c (3.0) | 2.50 |\n")
	require.Contains(t, out.String(), "| bcast | unaligned | 3 → 7 | 300 ns → 900 ns | 3.00 | 2 of 2 | none | 900.00 |\n")
}

func TestSweepPoints(t *testing.T) {
	points := sweepPoints(maxSweep)
	require.Contains(t, points, point{"pingpong", 1, 0})
	require.Contains(t, points, point{"allreduce", 64 << 20, 0})
	for _, p := range points {
		require.LessOrEqual(t, p.bytes, maxSweep)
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
	require.Equal(t, "--oversubscribe --bind-to none -n 8 loops ring 8", strings.Join(args, " "))
	require.Contains(t, env, "OMPI_MCA_btl=self,vader")
}

func TestDifferentFields(t *testing.T) {
	_, err := sameField(threeMPIs(nil).mpis, [][]result{nil, {{field: "2x1 aa"}}, {{field: "2x1 aa"}, {field: "2x1 ab"}}})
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
		"pingpong": "unexpected argument", "-parts heat -mpi x=absent": "-mpi x: ",
	} {
		require.ErrorContains(t, run(t.Context(), strings.Fields(args), io.Discard, io.Discard), want, args)
	}
}

func TestAlone(t *testing.T) {
	var out strings.Builder
	dir := t.TempDir()
	args := append(strings.Fields("-search=false -rows 2/start|rma/2/put -rounds 1 -passes 1 -largest 16 -heat-steps 20 -out"), dir)
	require.NoError(t, run(t.Context(), args, &out, t.Output()))
	for _, want := range []string{"nempi runs alone", `\| rma/2/put/8 \| [\d.]+ .s \| – \|`, "## Cliffs", `\| communication \| \d`} {
		require.Regexp(t, want, out.String())
	}
	for _, c := range charts {
		svg, err := os.ReadFile(filepath.Join(dir, c.file))
		require.NoError(t, err)
		require.NoError(t, xml.Unmarshal(svg, new(struct{})))
		require.Contains(t, string(svg), ">nempi<")
	}
	require.ErrorContains(t, run(t.Context(), args, &out, t.Output()), "latency.svg exists; pass -overwrite")
}

// Four ranks trade columns as well as rows, and 200 steps carry heat across both.
func TestTwinsAgree(t *testing.T) {
	if _, err := exec.LookPath("mpicc.openmpi"); err != nil {
		t.Skip("needs Debian's Open MPI")
	}
	var out strings.Builder
	require.NoError(t, run(t.Context(), strings.Fields("-parts heat -rounds 1 -heat-ranks 4 -heat-steps 200"), &out, t.Output()))
	require.Regexp(t, `\| total \|.* [\d.]+ \|\n`, out.String())
	require.Contains(t, out.String(), "the same grid and field: 2x2 ")
}

func TestHeatTimesTheExamplesSolver(t *testing.T) {
	example, err := os.ReadFile("../examples/heat/tile.go")
	require.NoError(t, err)
	timed, err := os.ReadFile("heat/tile.go")
	require.NoError(t, err)
	require.Equal(t, string(example), string(timed), "copy the example's tile.go to heat/")
}
