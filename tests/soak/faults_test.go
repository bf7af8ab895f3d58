package soak

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
)

// A fault is planted in a job, to show that the soak can fail.
type fault int

const (
	wrongByte fault = iota + 1 // one bit of whatever is sent
	leak                       // leakBytes at each step
	hang                       // a receive that nothing matches
)

const leakBytes = 256 << 10

func (l *lane) misbehave() {
	switch l.Fault {
	case leak:
		l.leaked = append(l.leaked, make([]byte, leakBytes))
	case hang:
		ok(mpi.Recv[byte](l.world, nil, 0, mpi.MaxTag))
	}
}

func TestEveryKindOfStepCatchesAWrongByte(t *testing.T) {
	t.Parallel()
	for _, k := range kinds {
		t.Run(k.name, func(t *testing.T) {
			t.Parallel()
			result := job{Seed: 1, Ranks: 2, Lanes: 1, Only: k.name, Fault: wrongByte}.run(t)
			require.NotZero(t, result.Status)
			require.Contains(t, result.Stderr, "first differ at")
		})
	}
}

func TestALeakIsCaught(t *testing.T) {
	t.Parallel()
	result := job{Seed: 1, Ranks: 2, Lanes: 1, Only: "regroup", Steady: true, Fault: leak}.run(t)
	require.Equal(t, 1, result.Status)
	require.Regexp(t, `grew by \d+ KiB of live heap`, result.Stderr)
}

func TestAHangIsCaught(t *testing.T) {
	t.Parallel()
	result := job{Seed: 1, Ranks: 2, Lanes: 1, Fault: hang, timeout: time.Second}.run(t)
	require.Equal(t, 124, result.Status)
	require.Regexp(t, `timed out after 1s\n +rank`, result.Stderr)
}
