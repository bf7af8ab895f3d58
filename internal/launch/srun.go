package launch

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
)

// findSrun returns srun's path inside a Slurm allocation, or "".
func findSrun() string {
	if path, err := exec.LookPath("srun"); err == nil && os.Getenv("SLURM_JOB_ID") != "" {
		return path
	}
	return ""
}

// srunArgs describes the job to srun, which is told the node of every rank.
func (h *handover) srunArgs() ([]string, error) {
	nodes, err := h.nodeList()
	if err != nil {
		return nil, err
	}
	args := []string{
		"--mpi=pmi2", "--ntasks=" + strconv.Itoa(len(h.places)), "--distribution=arbitrary", "--nodelist=" + nodes,
		"--chdir=" + h.dirs[0], "--export=ALL", "--kill-on-bad-exit=1",
		"--disable-status", // or it keeps the first SIGINT from the ranks
	}
	if len(h.places) > h.cfg.Hosts.Slots() {
		args = append(args, "--overcommit")
	}
	if h.cfg.TagOutput {
		args = append(args, "--label")
	}
	if h.cfg.BindToCore {
		args = append(args, "--cpu-bind=cores")
	}
	if len(h.cfg.Programs) == 1 {
		p := h.cfg.Programs[0]
		h.cmd.Env = slices.Concat(h.cfg.Env, p.Env)
		return slices.Concat(args, h.paths, p.Args), nil
	}
	h.cmd.Env = h.cfg.Env
	table, err := h.programTable()
	if err != nil {
		return nil, err
	}
	path, err := h.attach(table)
	return append(args, "--multi-prog", path), err
}

func (h *handover) nodeList() (string, error) {
	// Slurm minds case, so the user's stands where the allocation has capitals.
	allocation := os.Getenv("SLURM_JOB_NODELIST")
	asWritten := allocation != strings.ToLower(allocation)
	nodes := make([]string, len(h.places))
	for rank, i := range h.places {
		host := h.cfg.Hosts[i]
		if nodes[rank] = host.Name; asWritten {
			nodes[rank] = host.Written
		}
		if own := os.Getenv("SLURMD_NODENAME"); own != "" && isThisHost(host.Name) {
			nodes[rank] = own
		}
	}
	if len(nodes) > maxListed {
		return h.attach(strings.Join(nodes, "\n") + "\n")
	}
	return strings.Join(nodes, ","), nil
}

// programTable returns the file for --multi-prog. That has no place for a
// program's own variables and directory, so env(1) sets them.
func (h *handover) programTable() (string, error) {
	var table strings.Builder
	first := 0
	for i, p := range h.cfg.Programs {
		setup := p.Env
		if len(setup) > 0 {
			setup = slices.Concat([]string{"--"}, setup)
		}
		if h.dirs[i] != h.dirs[0] {
			setup = slices.Concat([]string{"--chdir=" + h.dirs[i]}, setup)
		}
		fmt.Fprintf(&table, "%d-%d", first, first+p.Ranks-1)
		first += p.Ranks
		if len(setup) > 0 && strings.Contains(h.paths[i], "=") {
			return "", fmt.Errorf(`with ":" and -env, -x or -wdir, a program's path cannot have "=", as %q has`, h.paths[i])
		}
		if len(setup) > 0 {
			table.WriteString(" /usr/bin/env")
		}
		for _, word := range slices.Concat(setup, h.paths[i:i+1], p.Args) {
			if strings.Contains(word, "\n") {
				return "", fmt.Errorf(`with ":", an argument or variable cannot have a line break, as %q has`, word)
			}
			// Slurm itself reads these quotes, and expands no %t inside them.
			table.WriteString(" '" + strings.ReplaceAll(word, "'", `'\''`) + "'")
		}
		table.WriteByte('\n')
	}
	return table.String(), nil
}
