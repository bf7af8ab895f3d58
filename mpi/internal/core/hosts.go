package core

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/nempi/nempi/internal/job"
	"github.com/nempi/nempi/internal/pmi"
)

// machines returns a number for each rank, which is equal for ranks of one machine.
func (h *process) machines(p *job.Place) ([]int, error) {
	machines, err := h.client.Hosts()
	if machines != nil || err != nil {
		return machines, err
	}
	if err := h.client.Put(fmt.Sprintf(machineKey, p.Rank), machineName()); err != nil {
		return nil, err
	}
	if err := h.client.Barrier(); err != nil {
		return nil, err
	}
	names := make([]string, p.Size)
	for rank := range names {
		names[rank], err = h.client.Get(fmt.Sprintf(machineKey, rank))
		if errors.Is(err, pmi.ErrNoKey) {
			return nil, notNempi(rank)
		} else if err != nil {
			return nil, err
		}
	}
	return numbered(names), nil
}

// machineName is the same for processes that can reach each other's abstract
// sockets. What a system lacks is left out.
func machineName() string {
	name, _ := os.Hostname()
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, _ := os.Readlink("/proc/self/ns/net")
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", name, boot, namespace))
	return fmt.Sprintf("%x", sum[:16]) // shorter than a segment's ticket, so it fits any launcher that holds that
}

// numbered replaces each name by its place in the order of first appearance.
func numbered[T comparable](names []T) []int {
	numbers, seen := make([]int, len(names)), map[T]int{}
	for i, name := range names {
		if _, ok := seen[name]; !ok {
			seen[name] = len(seen)
		}
		numbers[i] = seen[name]
	}
	return numbers
}

// locate sets p's Hosts, Neighbours and MachineRanks, given each rank's machine.
func locate(p *job.Place, machines []int) {
	hosts := numbered(machines)
	p.Neighbours, p.MachineRanks = nil, 0
	for rank := range hosts {
		if machines[rank] == machines[p.Rank] {
			p.MachineRanks++
		}
		if p.Settings.TCPOnly {
			hosts[rank] = rank
		}
	}
	for rank, host := range hosts {
		if host == hosts[p.Rank] {
			p.Neighbours = append(p.Neighbours, rank)
		}
	}
	if len(p.Neighbours) < p.Size {
		p.Hosts = hosts
	}
}

// nextLeader returns the lowest rank of the next host, in a ring of them all.
func nextLeader(p *job.Place) int { return max(slices.Index(p.Hosts, p.Hosts[p.Rank]+1), 0) }
