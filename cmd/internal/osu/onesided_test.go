package osu

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOneSided(t *testing.T) {
	for _, c := range []struct {
		b           Benchmark
		args, sizes string
	}{
		{PutLatency, "-m 0:2", "0 1 2"},
		{GetBandwidth, "-m 1000:4000 -W 3", "1000 2000 4000"},
		{FetchAddLatency, "", "1"},
	} {
		for _, window := range []string{"allocate", "create", "allocate -A", "create -A"} {
			got := launch(t, c.b, 2, c.args+" -i 3 -x 1 -c -w "+window)
			require.Zero(t, got.status, got.stderr)
			require.Equal(t, c.sizes, column(got.stdout, 0))
		}
		idle := c.b
		idle.round = func(*trial) error { return nil }
		require.Equal(t, statusInvalid, launch(t, idle, 2, c.args+" -i 3 -c").status, c.b.name)
		require.Contains(t, launch(t, c.b, 2, "-w dynamic").stderr, "want allocate or create")
	}
}

func TestOnlyACreatedWindowSendsItsPuts(t *testing.T) {
	const args, total = "-m 10000:10000 -i 10 -x 0", 100_000
	require.Less(t, launch(t, PutLatency, 2, args).sent, int64(total/10))
	require.Greater(t, launch(t, PutLatency, 2, args+" -w create").sent, int64(total))
}

func TestEachGetHasMemoryOfItsOwn(t *testing.T) {
	b := GetBandwidth
	b.round = func(tr *trial) error {
		assert.Len(t, tr.window.Local(), 3*1000)
		assert.Equal(t, 1000, tr.spacing)
		assert.NotSame(t, &tr.in[0][0], &tr.in[1][0])
		return GetBandwidth.round(tr)
	}
	require.Zero(t, launch(t, b, 2, "-m 1000:1000 -W 3 -i 1").status)
}
