package cluster

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// slurmConf has no authentication, which is safe only inside the namespaces.
const slurmConf = `ClusterName=ci
SlurmctldHost=localhost(10.77.0.254)
SlurmUser=root
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/pgid
SlurmdParameters=config_overrides
StateSaveLocation=DIR/state
SlurmdSpoolDir=DIR/spool-%n
SlurmctldPidFile=DIR/slurmctld.pid
SlurmdPidFile=DIR/slurmd-%n.pid
SlurmctldLogFile=DIR/slurmctld.log
SlurmdLogFile=DIR/slurmd-%n.log
NodeName=host[1-2] NodeAddr=10.77.0.[1-2] CPUs=8
PartitionName=p Nodes=ALL Default=YES OverSubscribe=FORCE
`

// newSlurm returns a network whose hosts are the nodes of a Slurm cluster.
func newSlurm(t *testing.T) *network {
	t.Helper()
	need(t, "slurmctld", "slurmctld")
	need(t, "slurmd", "slurmd")
	need(t, "slurm-client", "srun")
	n := newNetwork(t)
	for _, dir := range []string{"state", "spool-host1", "spool-host2"} {
		require.NoError(t, os.Mkdir(n.path(dir), 0o700))
	}
	n.write(t, "cgroup.conf", "CgroupPlugin=cgroup/v1\n") // or slurmd fails inside a namespace
	n.write(t, "slurm.conf", strings.ReplaceAll(slurmConf, "DIR", n.dir))
	n.env = append(n.env, "SLURM_CONF="+n.path("slurm.conf"))
	n.daemon(t, "Running as primary controller", words("slurmctld -D -c"))
	for i := 1; i <= 2; i++ {
		n.daemon(t, "slurmd started on", []string{n.path("enter"), fmt.Sprint("10.77.0.", i), "slurmd -D"})
	}
	return n
}

// daemon starts a command, and returns when it has logged the text ready.
func (n *network) daemon(t *testing.T, ready string, command []string) {
	t.Helper()
	p := n.start(t, "head", []string{"sh", "-c", `exec "$@" 2>&1`, "sh"}, command)
	var log string
	for !strings.Contains(log, ready) {
		line, err := p.stdout.ReadString('\n')
		log += line
		require.NoError(t, err, log)
	}
}

var allocation = words("salloc -N 2 -n 4")

func TestUnderSlurm(t *testing.T) {
	t.Parallel()
	n := newSlurm(t)
	for name, test := range map[string]func(t *testing.T){
		"heat": func(t *testing.T) {
			n.checkHeat(t, words("srun --mpi=pmi2 -N 2 -n 4"))
			n.checkHeat(t, allocation, mpirun("-hosts host1:2,HOST2:2"))
		},
		"flags": func(t *testing.T) { n.checkHandover(t, allocation, "host2:2,host1", "%d: ") },
		"no PMI": func(t *testing.T) {
			stderr := n.start(t, "head", words("srun --mpi=none -N 2 -n 4"), rank("ring")).fail(t)
			require.Contains(t, stderr, "run `srun --mpi=pmi2 -n 4 "+program("rank")+"`")
		},
	} {
		t.Run(name, test)
	}
}
