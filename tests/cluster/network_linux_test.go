package cluster

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/tests/jobtest"
)

// limit ends every process, even if the test itself is killed. Only a hang reaches it.
const limit = "90"

// bin holds mpirun, heat and rank.
var bin string

func TestMain(m *testing.M) {
	var err error
	if bin, err = os.MkdirTemp("", "cluster-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(bin) //nolint:errcheck // the tests are over
	m.Run()
}

var build = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-overlay", "testdata/overlay.json", "-o", bin,
		"../../cmd/mpirun", "../../examples/heat", "./testdata/rank").CombinedOutput()
})

func program(name string) string { return filepath.Join(bin, name) }

func lacking(t *testing.T, format string, args ...any) {
	t.Helper()
	if os.Getenv("CLUSTER_TESTS") == "required" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

func need(t *testing.T, debianPackage, command string) {
	t.Helper()
	if _, err := exec.LookPath(command); err != nil {
		lacking(t, "needs %s, from the package %s", command, debianPackage)
	}
}

// A network is host1 and host2, at 10.77.0.1 and 10.77.0.2, on a bridge in the
// host head, where launchers run.
type network struct {
	prefix string // of its namespaces' names
	dir    string // where its processes run
	env    []string
}

// enterScript stands in for ssh. Like ssh, it gives a shell the rest of its arguments.
const enterScript = `#!/bin/sh
while [ "${1#-}" != "$1" ]; do shift; done
host=host${1##*.}; shift
exec ip netns exec "$CLUSTER_PREFIX$host" unshare -u sh -c "echo $host >/proc/sys/kernel/hostname; exec $*"
`

func newNetwork(t *testing.T) *network {
	t.Helper()
	jobtest.SkipIfShort(t)
	if os.Geteuid() != 0 {
		lacking(t, "needs root, to make network namespaces")
	}
	need(t, "iproute2", "ip")
	need(t, "util-linux", "unshare")
	n := &network{prefix: "nempi-" + rand.Text()[:8] + "-", dir: t.TempDir()}
	for _, host := range []string{"head", "host1", "host2"} {
		n.addHost(t, host)
	}
	output, err := build()
	require.NoError(t, err, "%s", output)

	n.ip(t, "head", "link set lo up", "link add br0 type bridge", "addr add 10.77.0.254/24 dev br0", "link set br0 up")
	n.plugIn(t, "1")
	n.plugIn(t, "2")
	n.write(t, "enter", enterScript)
	n.env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		family, _, _ := strings.Cut(entry, "_")
		return slices.Contains([]string{"NEMPI", "SLURM", "SLURMD", "HYDRA", "PMI", "OMPI"}, family)
	})
	n.env = append(n.env, "CLUSTER_PREFIX="+n.prefix, "HYDRA_LAUNCHER=ssh", "HYDRA_LAUNCHER_EXEC="+n.path("enter"), "HYDRA_IFACE=br0")
	return n
}

func (n *network) addHost(t *testing.T, host string) {
	if output, err := exec.Command("ip", "netns", "add", n.prefix+host).CombinedOutput(); err != nil {
		lacking(t, "cannot make a network namespace: %v: %s", err, output)
	}
	t.Cleanup(func() { removeNamespace(t, n.prefix+host) })
}

// plugIn joins host i to the bridge.
func (n *network) plugIn(t *testing.T, i string) {
	n.ip(t, "head", "link add v"+i+" type veth peer name eth0 netns "+n.prefix+"host"+i, "link set v"+i+" master br0 up")
	n.ip(t, "host"+i, "link set lo up", "addr add 10.77.0."+i+"/24 dev eth0", "link set eth0 up")
}

// removeNamespace first kills what is in it, all of which this test started.
func removeNamespace(t *testing.T, name string) {
	pids, err := exec.Command("ip", "netns", "pids", name).Output()
	for word := range strings.FieldsSeq(string(pids)) {
		if pid, err := strconv.Atoi(word); err == nil {
			_ = syscall.Kill(pid, syscall.SIGKILL) // it may have just ended
		}
	}
	require.NoError(t, exec.Command("ip", "netns", "delete", name).Run())
	require.NoError(t, err)
}

func (n *network) path(name string) string { return filepath.Join(n.dir, name) }

// write makes an executable file. No fork may copy the descriptor meanwhile,
// or running the file would fail with ETXTBSY.
func (n *network) write(t *testing.T, name, text string) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	require.NoError(t, os.WriteFile(n.path(name), []byte(text), 0o700))
}

func (n *network) ip(t *testing.T, host string, commands ...string) {
	t.Helper()
	cmd := exec.Command("ip", "-n", n.prefix+host, "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
}

// A process is a command on one of the hosts.
type process struct {
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stdout *bufio.Reader
	stderr strings.Builder
}

type result struct {
	status         int
	stdout, stderr string
}

func (n *network) start(t *testing.T, host string, command ...[]string) *process {
	t.Helper()
	args := slices.Concat([]string{"netns", "exec", n.prefix + host, "timeout", "-s", "KILL", limit}, slices.Concat(command...))
	p := &process{cmd: exec.Command("ip", args...)}
	p.cmd.Dir, p.cmd.Env, p.cmd.Stderr, p.cmd.WaitDelay = n.dir, n.env, &p.stderr, time.Second
	stdout, err := p.cmd.StdoutPipe()
	require.NoError(t, err)
	p.stdout = bufio.NewReader(stdout)
	p.stdin, err = p.cmd.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, p.cmd.Start())
	t.Cleanup(func() {
		if p.cmd.ProcessState == nil {
			_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL) // timeout leads a group
			_ = p.cmd.Wait()
		}
	})
	return p
}

func (p *process) awaitReady(t *testing.T) {
	t.Helper()
	if line, _ := p.stdout.ReadString('\n'); line != "ready\n" {
		t.Fatalf("got %q, and then %+v", line, p.wait(t))
	}
}

func (p *process) wait(t *testing.T) result {
	t.Helper()
	stdout, err := io.ReadAll(p.stdout)
	require.NoError(t, err)
	_ = p.cmd.Wait()
	r := result{p.cmd.ProcessState.ExitCode(), string(stdout), p.stderr.String()}
	require.NotEqual(t, -1, r.status, "%v hung: %+v", p.cmd.Args, r)
	return r
}

// succeed returns the process's output.
func (p *process) succeed(t *testing.T) string {
	t.Helper()
	r := p.wait(t)
	require.Zero(t, r.status, "%v:\n%s%s", p.cmd.Args, r.stdout, r.stderr)
	return r.stdout
}

// fail returns the process's errors.
func (p *process) fail(t *testing.T) string {
	t.Helper()
	r := p.wait(t)
	require.NotZero(t, r.status, "%v:\n%s%s", p.cmd.Args, r.stdout, r.stderr)
	return r.stderr
}

// ports returns the addresses at which something on host takes calls or datagrams.
func (n *network) ports(t *testing.T, host string) []string {
	var ports []string
	for line := range strings.Lines(n.start(t, host, words("ss -Hlntu")).succeed(t)) {
		ports = append(ports, strings.Fields(line)[4])
	}
	return ports
}

func words(line string) []string { return strings.Fields(line) }

func rank(args ...string) []string { return append([]string{program("rank")}, args...) }

func mpirun(flags string) []string { return append([]string{program("mpirun")}, words(flags)...) }

// hydra returns the command that starts perHost ranks on each host.
func hydra(t *testing.T, perHost int) []string {
	need(t, "mpich", "mpiexec.hydra")
	return words(fmt.Sprintf("mpiexec.hydra -hosts 10.77.0.1:%d,10.77.0.2:%[1]d -n %d", perHost, 2*perHost))
}
