//go:build heavy

package cluster

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestHeavyLinkCutInMidMessage(t *testing.T) {
	cuts := map[string][]string{
		"between the hosts": {"link set v1 type bridge_slave isolated on", "link set v2 type bridge_slave isolated on"},
		"to a whole host":   {"link set v2 down"},
	}
	launchers := map[string]func(t *testing.T) (*network, []string){
		"Hydra": func(t *testing.T) (*network, []string) { return newNetwork(t), hydra(t, 1) },
		"Slurm": func(t *testing.T) (*network, []string) { return newSlurm(t), words("srun --mpi=pmi2 -N 2 -n 2") },
	}
	for launcher, setUp := range launchers {
		for name, cut := range cuts {
			t.Run(launcher+" "+name, func(t *testing.T) {
				t.Parallel()
				n, command := setUp(t)
				job := n.start(t, "head", command, rank("stream"))
				job.awaitReady(t)
				n.ip(t, "head", cut...)
				since := time.Now()
				n.awaitNoRanks(t)
				stderr := job.fail(t)
				// With the ranks gone, srun still waits 32 s for a node that it cannot reach.
				if launcher != "Slurm" || name != "to a whole host" {
					require.Less(t, time.Since(since), endTime, stderr)
				}
				require.Regexp(t, `rank 0 .*rank 1 at 10\.77\.0\.2:\d+|rank 1 .*rank 0 at 10\.77\.0\.1:\d+`, stderr)
			})
		}
	}
}
