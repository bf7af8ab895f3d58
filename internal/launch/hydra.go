package launch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// versionTime is ample for a launcher to print its version from a cold network disk.
const versionTime = 10 * time.Second

// maxOldHydraArgs is the most arguments of a program that Hydra has room for before 4.2. More overrun its memory.
const maxOldHydraArgs = 998

// findHydra looks in PATH. A plain mpiexec is as often Open MPI's, so each one is asked for its version.
func findHydra() (l launcher, found bool) {
	if path, err := exec.LookPath("mpiexec.hydra"); err == nil {
		return hydraAt(path), true
	}
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		for _, name := range []string{"mpiexec.mpich", "mpiexec"} {
			if l := hydraAt(filepath.Join(dir, name)); filepath.IsAbs(l.path) && l.callsItselfHydra() {
				return l, true
			}
		}
	}
	return launcher{}, false
}

func hydraAt(path string) launcher {
	return launcher{
		path: path, args: (*handover).hydraArgs, rankVariable: "PMI_RANK",
		version: sync.OnceValue(func() string { return versionText(path) }),
	}
}

func (l launcher) callsItselfHydra() bool { return strings.Contains(l.version(), "HYDRA") }

func versionText(path string) string {
	ctx, cancel := context.WithTimeout(context.Background(), versionTime)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, "--version")
	cmd.WaitDelay = lateOutputTime
	version, _ := cmd.Output() // what cannot be run prints nothing
	return string(version)
}

// checkArguments refuses a program whose arguments would crash this Hydra.
func (h *handover) checkArguments() error {
	longest := slices.MaxFunc(h.cfg.Programs, func(a, b Program) int { return len(a.Args) - len(b.Args) })
	if len(longest.Args) <= maxOldHydraArgs {
		return nil
	}
	var major, minor int
	_, version, _ := strings.Cut(h.launcher.version(), "Version:")
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err != nil || major > 4 || major == 4 && minor >= 2 {
		return nil //nolint:nilerr // a launcher that gives no version may have no limit
	}
	return fmt.Errorf("its version, %d.%d, takes at most %d arguments for a program, and %s has %d; "+
		"start it from a script that holds them, or install MPICH 4.2 or later", major, minor, maxOldHydraArgs, longest.Name, len(longest.Args))
}

// hydraArgs describes the job to Hydra, which passes its own environment on to the ranks.
func (h *handover) hydraArgs() ([]string, error) {
	if err := h.checkArguments(); err != nil {
		return nil, err
	}
	args, err := h.hydraHosts()
	if err != nil {
		return nil, err
	}
	if h.cfg.TagOutput {
		args = append(args, "-prepend-rank")
	}
	if h.cfg.BindToCore {
		args = append(args, "-bind-to", "core")
	}
	args = appendVariables(args, "-genv", h.addedEnv())
	for i, p := range h.cfg.Programs {
		if i > 0 {
			args = append(args, ":")
		}
		args = append(args, "-n", strconv.Itoa(p.Ranks), "-wdir", h.dirs[i])
		args = appendVariables(args, "-env", mergeEnv(p.Env))
		args = append(append(args, h.paths[i]), p.Args...)
	}
	return args, nil
}

// hydraHosts returns the flag that places the ranks. Hydra fills the slots of one
// entry after another, and goes round again, so the entries spell out one round.
func (h *handover) hydraHosts() ([]string, error) {
	var entries []string
	for round := h.cfg.Places[:period(h.cfg.Places)]; len(round) > 0; {
		n := 1
		for n < len(round) && round[n] == round[0] {
			n++
		}
		name := h.cfg.Hosts[round[0]].Name
		if strings.Contains(name, ":") {
			return nil, fmt.Errorf("it cannot read the IPv6 address %s; give the host's name", name)
		}
		entries = append(entries, name+":"+strconv.Itoa(n))
		round = round[n:]
	}
	if h.cfg.BindToCore && len(entries) > len(h.cfg.Hosts) {
		return nil, errors.New("where ranks return to a host out of turn, it would bind two to one core; leave out -bind-to, or keep each host's ranks together")
	}
	if len(entries) <= maxListed && h.launcher.callsItselfHydra() {
		return []string{"-hosts", strings.Join(entries, ",")}, nil
	}
	// Intel's mpiexec.hydra, which does not call itself Hydra, ignores the counts in -hosts and -f.
	path, err := h.attach(strings.Join(entries, "\n") + "\n")
	return []string{"-machinefile", path}, err
}

// period returns the length of the shortest start of places that, repeated and cut
// to length, gives them all. It takes linear time, by the prefix function of
// Knuth, Morris and Pratt.
func period(places []int) int {
	border := make([]int, len(places)) // the longest proper start of places[:i+1] that also ends it
	for i := 1; i < len(places); i++ {
		n := border[i-1]
		for n > 0 && places[i] != places[n] {
			n = border[n-1]
		}
		if places[i] == places[n] {
			n++
		}
		border[i] = n
	}
	return len(places) - border[len(places)-1]
}

func appendVariables(args []string, flag string, env []string) []string {
	for _, entry := range env {
		key, value, _ := strings.Cut(entry, "=")
		args = append(args, flag, key, value)
	}
	return args
}
