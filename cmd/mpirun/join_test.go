package main

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/internal/join"
	"github.com/nempi/nempi/tests/jobtest"
)

// A cluster starts the nodes of one job.
type cluster struct {
	t       *testing.T
	address string
	nodes   int
}

func newCluster(t *testing.T, nodes int) cluster {
	t.Parallel()
	return cluster{t, jobtest.JoinAddress(), nodes}
}

// node starts one, with flags and a program that are split at spaces, and more variables.
func (c cluster) node(number int, line string, env ...string) *testJob {
	args := strings.Fields(fmt.Sprintf("-join %s -nodes %d -node %d -n 1 %s", c.address, c.nodes, number, line))
	return startWith(c.t, append([]string{jobtest.Secret}, env...), args...)
}

// ready starts every node, the last first, and returns once each has printed "ready".
func (c cluster) ready(line string) []*testJob {
	nodes := make([]*testJob, c.nodes)
	for i := range slices.Backward(nodes) {
		nodes[i] = c.node(i, line)
	}
	for _, node := range nodes {
		node.expect("ready")
	}
	return nodes
}

// call returns a connection to node 0, once that listens.
func (c cluster) call() (conn net.Conn) {
	require.Eventually(c.t, func() bool {
		var err error
		conn, err = net.Dial("tcp", c.address)
		return err == nil
	}, patience, time.Millisecond)
	require.NoError(c.t, conn.SetDeadline(time.Now().Add(patience)))
	c.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// joined returns the one of two nodes with one number that node 0 has kept. So it is known to have joined.
func (c cluster) joined(number int, line string, env ...string) *testJob {
	twins, ended := []*testJob{c.node(number, line, env...), c.node(number, line, env...)}, make(chan int, 2)
	for i, twin := range twins {
		go func() {
			_, _ = twin.witness.Read(make([]byte, 1))
			ended <- i
		}()
	}
	i := <-ended
	twins[i].ends(2, fmt.Sprintf("mpirun: node %d has joined this job already; give each node a number of its own\n", number))
	return twins[1-i]
}

func allEnd(nodes []*testJob, status int, stderr string) {
	for _, node := range nodes {
		node.ends(status, stderr)
	}
}

func TestRanksAreNumberedInTheNodesOrder(t *testing.T) {
	c := newCluster(t, 3)
	const program = "rank init greet barrier finalize"
	nodes := []*testJob{2: c.node(2, "-n 3 "+program), 0: c.node(0, program), 1: c.node(1, program+" : -n 1 "+program)}
	rank := 0
	for i, node := range nodes {
		var want, got []string
		for range i + 1 {
			want, got = append(want, fmt.Sprintf("%d of 6 got v%d", rank, (rank+1)%6)), append(got, node.line())
			rank++
		}
		require.ElementsMatch(t, want, got)
	}
	allEnd(nodes, 0, "")
}

func TestRanksHaveOneJobIDAndNoSecret(t *testing.T) {
	c := newCluster(t, 2)
	var ids []string
	for _, node := range []*testJob{c.node(0, "env"), c.node(1, "env"), startWith(t, []string{jobtest.Secret}, "-n", "1", "env")} {
		env, err := io.ReadAll(node.stdout)
		require.NoError(t, err)
		require.NotContains(t, string(env), "NEMPI_SECRET")
		_, id, _ := strings.Cut(string(env), "NEMPI_JOB_ID=")
		ids = append(ids, id[:strings.IndexByte(id, '\n')])
		node.ends(0, "")
	}
	require.Equal(t, ids[0], ids[1])
	require.NotEqual(t, ids[0], ids[2])
}

func TestNodesAreNumberedByTheirLauncher(t *testing.T) {
	c := newCluster(t, 0)
	var nodes []*testJob
	for _, env := range []string{
		"PMI_RANK=0 PMI_SIZE=4 OMPI_COMM_WORLD_RANK=7 OMPI_COMM_WORLD_SIZE=9",
		"OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=4 SLURM_PROCID=7 SLURM_NTASKS=9",
		"SLURM_PROCID=2 SLURM_STEP_NUM_TASKS=4 SLURM_NTASKS=9 JOB_COMPLETION_INDEX=7 SLURM_JOB_NODELIST=n[1-4]",
		"JOB_COMPLETION_INDEX=3",
	} {
		args := []string{"-join", c.address, "-n", "1", "printenv", "PMI_RANK"}
		if len(nodes) == 3 {
			args = append([]string{"-nodes", "4"}, args...)
		}
		nodes = append(nodes, startWith(t, append(strings.Fields(env), jobtest.Secret), args...))
	}
	for i, node := range nodes {
		node.expect(strconv.Itoa(i))
	}
	allEnd(nodes, 0, "")
}

func TestOneCauseEndsEveryNode(t *testing.T) {
	for program, want := range map[string]struct {
		status int
		cause  string
	}{
		"rank init raise=9":          {137, "rank 1 was killed by SIGKILL"},
		"rank init abort=7":          {7, "rank 1 called Abort(7)"},
		"true":                       {1, "rank 1 exited before Init, in which other ranks wait for it"},
		"./missing":                  {127, `on node 1: cannot run "./missing": not found`},
		"-output-dir /dev/null true": {2, `on node 1: cannot make the output directory "/dev/null": not a directory`},
	} {
		t.Run(program, func(t *testing.T) {
			c := newCluster(t, 3)
			others := []*testJob{c.node(0, "rank init wait"), c.joined(2, "rank init wait")}
			cause := "mpirun: " + want.cause + "\n"
			c.node(1, program).ends(want.status, cause)
			others[1].ends(want.status, cause)
			require.True(t, strings.HasSuffix(others[0].wait(want.status), cause))
		})
	}
}

func TestAFailureAfterFinalizeSetsEveryNodesStatus(t *testing.T) {
	c := newCluster(t, 2)
	nodes := []*testJob{c.node(0, "rank init finalize exit=3"), c.node(1, "rank catch init finalize say=ready await")}
	nodes[1].expect("ready")
	nodes[1].signal(syscall.SIGUSR1)
	nodes[1].expect("user defined signal 1")
	allEnd(nodes, 3, "mpirun: rank 0 exited with status 3\n")
}

func TestASignalToAnyNodeEndsAll(t *testing.T) {
	for signalled := range 2 {
		t.Run(fmt.Sprint("node ", signalled), func(t *testing.T) {
			nodes := newCluster(t, 3).ready("rank catch say=ready await")
			nodes[signalled].signal(syscall.SIGTERM)
			for _, node := range nodes {
				node.expect("terminated")
			}
			allEnd(nodes, 143, "mpirun: ended by SIGTERM\n")
		})
	}
}

func TestASignalToEachNodeIsOneAndASecondKills(t *testing.T) {
	nodes := newCluster(t, 2).ready("-grace 1h rank catch say=ready await await wait")
	nodes[1].signal(syscall.SIGTERM)
	for _, node := range nodes {
		node.expect("terminated")
	}
	nodes[0].signal(syscall.SIGTERM)
	nodes[0].signal(syscall.SIGUSR1)
	nodes[0].expect("user defined signal 1") // so its rank lives, and has had no second SIGTERM
	time.Sleep(20 * time.Millisecond)        // a signal that follows the first more closely is its echo
	nodes[1].signal(syscall.SIGTERM)
	allEnd(nodes, 143, "mpirun: ended by SIGTERM\n")
}

func TestALostNodeEndsTheOthers(t *testing.T) {
	for victim := range 2 {
		t.Run(fmt.Sprint("node ", victim), func(t *testing.T) {
			nodes := newCluster(t, 3).ready("rank init tether say=ready wait")
			nodes[victim].signal(syscall.SIGKILL)
			nodes[victim].ends(-1, "")
			for _, node := range slices.Delete(nodes, victim, victim+1) {
				require.Regexp(t, fmt.Sprintf(`\Ampirun: lost node %d at 127\.[\d.:]+: its mpirun has gone\n\z`, victim), node.wait(1))
			}
		})
	}
}

func TestRanksHaveTheirGraceWhenANodeIsLost(t *testing.T) {
	for victim := range 2 {
		t.Run(fmt.Sprint("node ", victim), func(t *testing.T) {
			nodes := newCluster(t, 3).ready("-grace 1h rank catch init tether heed say=ready await finalize")
			nodes[victim].signal(syscall.SIGKILL)
			for _, node := range slices.Delete(nodes, victim, victim+1) {
				node.expect(fmt.Sprint("lost ", victim), "terminated")
				require.Contains(t, node.wait(1), fmt.Sprint("lost node ", victim))
			}
		})
	}
}

func TestNodesThatDisagreeStartNothing(t *testing.T) {
	for flags, cause := range map[string]string{
		"-nodes 2":            "the nodes disagree on -nodes: node 0 has 3, and node 1 has 2",
		"-x NEMPI_ENCRYPT=on": "the nodes disagree on encryption: NEMPI_ENCRYPT is off at node 0, and on at node 1",
	} {
		t.Run(flags, func(t *testing.T) {
			c := newCluster(t, 3)
			started := filepath.Join(t.TempDir(), "started")
			first, joined := c.node(0, "touch "+started), c.joined(2, "touch "+started)
			allEnd([]*testJob{c.node(1, flags+" touch "+started), joined}, 2, "mpirun: "+cause+"\n")
			require.True(t, strings.HasSuffix(first.wait(2), "\nmpirun: "+cause+"\n"))
			require.NoFileExists(t, started)
		})
	}
}

func TestTheTimeoutNamesTheMissingNodes(t *testing.T) {
	c := newCluster(t, 6)
	require.Regexp(t, `\Ampirun: node 0 did not join within the 2s of -join-timeout: .*connection refused\n\z`, c.node(1, "-join-timeout 2 true").wait(1))
	c.node(0, "-join-timeout 0.05 true").ends(1, "mpirun: nodes 1-5 did not join within the 50ms of -join-timeout\n")

	first, joined := c.node(0, "true"), c.joined(4, "true")
	const cause = "mpirun: nodes 2-3,5 did not join within the 2s of -join-timeout\n"
	allEnd([]*testJob{c.node(1, "-join-timeout 2 true"), joined}, 1, cause)
	require.True(t, strings.HasSuffix(first.wait(1), cause))
}

func TestASignalEndsAMeeting(t *testing.T) {
	c := newCluster(t, 4)
	trace := filepath.Join(t.TempDir(), "trace")
	require.NoError(t, os.WriteFile(trace, []byte("old"), 0o600))
	first, others := c.node(0, "-trace "+trace+" true"), []*testJob{c.joined(1, "true"), c.joined(2, "true")}
	others[0].signal(syscall.SIGINT)
	allEnd(others, 130, "mpirun: ended by SIGINT\n")
	first.wait(130)
	kept, err := os.ReadFile(trace)
	require.NoError(t, err)
	require.Equal(t, "old", string(kept))
}

func TestASignalDuringABuildEndsAll(t *testing.T) {
	c := newCluster(t, 2)
	path, program := slowBuild(t)
	nodes := []*testJob{c.node(0, "echo started"), c.node(1, program, path)}
	nodes[1].awaitBuild()
	nodes[1].signal(syscall.SIGTERM)
	allEnd(nodes, 143, "mpirun: ended by SIGTERM\n")
	_, err := nodes[0].stdout.ReadByte()
	require.ErrorIs(t, err, io.EOF)
}

func TestANodeThatNeverGetsReadyIsNamed(t *testing.T) {
	c := newCluster(t, 3)
	path, program := slowBuild(t)
	nodes := []*testJob{c.node(0, "true"), c.joined(2, program, path), c.node(1, "-join-timeout 2 true")}
	const cause = "mpirun: node 2 joined, but did not get ready to start within the 2s of -join-timeout\n"
	nodes[2].ends(1, cause)
	require.True(t, strings.HasSuffix(nodes[0].wait(1), "\n"+cause)) // after a warning of node 2's twin
	nodes[1].signal(syscall.SIGTERM)
	nodes[1].wait(143)
}

func TestASignalEndsAJobWhoseOutputNobodyReads(t *testing.T) {
	c := newCluster(t, 2)
	nodes := []*testJob{c.node(0, "seq 20000"), c.node(1, "echo ready")}
	nodes[0].expect("1")
	nodes[1].expect("ready")
	nodes[1].signal(syscall.SIGTERM)
	allEnd(nodes, 143, "mpirun: ended by SIGTERM\n")
}

func TestNodesMayBeStartedAgainBeforeTheJobIs(t *testing.T) {
	c := newCluster(t, 3)
	first, second := c.node(0, "true"), c.joined(1, "true")
	first.signal(syscall.SIGKILL)
	first.wait(-1)
	allEnd([]*testJob{c.node(0, "true"), second, c.node(2, "true")}, 0, "")
}

func TestStrangersAreDroppedAndTheJobGoesOn(t *testing.T) {
	c := newCluster(t, 2)
	const program = "rank catch say=ready await"
	first := c.node(0, program)
	dropped := func(conn net.Conn) {
		if _, err := io.Copy(io.Discard, conn); err != nil {
			require.ErrorIs(t, err, syscall.ECONNRESET)
		}
	}
	junk := c.call()
	_, err := io.WriteString(junk, "GET / HTTP/1.1\r\n\r\n")
	require.NoError(t, err)
	dropped(junk)
	c.node(1, program, jobtest.Secret+"?").ends(2, "mpirun: node 0 at "+c.address+" has another NEMPI_SECRET, or belongs to another job\n")

	// Silent callers that fill the door make way for a node.
	silent := c.call()
	for range join.MaxHandshakes - 1 {
		c.call()
	}
	second := c.node(1, program, jobtest.Secret+"\n")
	dropped(silent)
	first.expect("ready")
	c.node(1, program).ends(2, "mpirun: node 1 has joined this job already; give each node a number of its own\n")

	second.expect("ready")
	first.signal(syscall.SIGUSR1)
	second.signal(syscall.SIGUSR1)
	second.ends(0, "")
	stderr := first.wait(0)
	for _, why := range []string{"it is not an mpirun", "it has another NEMPI_SECRET", "it did not prove the secret in time", "node 1 has joined this job already"} {
		require.Regexp(t, `(?m)^mpirun: warning: dropped a caller from 127\.[\d.:]+: `+why, stderr)
	}
}

func TestWhatIsNoNodeZeroIsNamed(t *testing.T) {
	c := newCluster(t, 2)
	port, err := net.Listen("tcp", c.address)
	require.NoError(t, err)
	defer port.Close() //nolint:errcheck // the test is over
	require.Contains(t, c.node(0, "true").wait(1), "the port is in use")

	node := c.node(1, "true")
	conn, err := port.Accept()
	require.NoError(t, err)
	defer conn.Close() //nolint:errcheck // likewise
	_, err = io.WriteString(conn, "SSH-2.0-OpenSSH\r\n")
	require.NoError(t, err)
	require.Contains(t, node.wait(2), "what answers at "+c.address+" is not an mpirun")
}
