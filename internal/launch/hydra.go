package launch

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// versionTime is ample for a launcher to print its version from a cold network disk.
const versionTime = 10 * time.Second

// findHydra returns Hydra's path, or "". A plain mpiexec is as often Open MPI's,
// so each one in PATH is asked.
func findHydra() string {
	if path, err := exec.LookPath("mpiexec.hydra"); err == nil {
		return path
	}
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		for _, name := range []string{"mpiexec.mpich", "mpiexec"} {
			if path := filepath.Join(dir, name); filepath.IsAbs(path) && isHydra(path) {
				return path
			}
		}
	}
	return ""
}

func isHydra(path string) bool {
	ctx, cancel := context.WithTimeout(context.Background(), versionTime)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, "--version")
	cmd.WaitDelay = lingerTime
	version, _ := cmd.Output() // what cannot be run prints nothing
	return bytes.Contains(version, []byte("HYDRA"))
}

// hydraArgs describes the job to Hydra, which places ranks as hostfile.List does,
// and passes its own environment on to them.
func (h *handover) hydraArgs() ([]string, error) {
	var hosts []string
	for _, host := range h.cfg.usedHosts(h.places) {
		if strings.Contains(host.Name, ":") {
			return nil, fmt.Errorf("it cannot read the IPv6 address %s; give the host's name", host.Name)
		}
		hosts = append(hosts, host.Name+":"+strconv.Itoa(host.Slots))
	}
	args := []string{"-hosts", strings.Join(hosts, ",")}
	if len(hosts) > maxListed {
		path, err := h.attach(strings.Join(hosts, "\n") + "\n")
		if err != nil {
			return nil, err
		}
		args = []string{"-f", path}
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

func appendVariables(args []string, flag string, env []string) []string {
	for _, entry := range env {
		key, value, _ := strings.Cut(entry, "=")
		args = append(args, flag, key, value)
	}
	return args
}
