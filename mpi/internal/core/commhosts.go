package core

import "slices"

// Hosts groups a communicator's ranks by their host. The hosts are numbered in
// the order of their lowest ranks. Every member works out the same Hosts by
// itself, and it never changes; nor may a caller change the slices that it returns.
type Hosts struct {
	order  []int32 // the ranks, host after host, and ascending on each
	before []int32 // where each host starts in order, and where the last one ends
	lowest []int32
	most   int     // ranks on one host
	of     []int32 // each rank's host, or nil if order is ascending
}

// hostsOf returns nil where leaders would gain nothing: on one host, and with
// one member on each.
func (w *World) hostsOf(members []int32) *Hosts {
	if w.place.Hosts == nil {
		return nil
	}
	h, numbers := &Hosts{of: make([]int32, len(members))}, map[int]int32{}
	for rank, member := range members {
		number, seen := numbers[w.place.Hosts[member]]
		if !seen {
			number = int32(len(h.lowest))
			numbers[w.place.Hosts[member]], h.lowest = number, append(h.lowest, int32(rank))
		}
		h.of[rank] = number
	}
	if len(h.lowest) == 1 || len(h.lowest) == len(members) {
		return nil
	}
	h.before = make([]int32, len(h.lowest)+1)
	for _, host := range h.of {
		h.before[host+1]++
		h.most = max(h.most, int(h.before[host+1]))
	}
	for host := range h.lowest {
		h.before[host+1] += h.before[host]
	}
	if slices.IsSorted(h.of) {
		h.order, h.of = w.everyone[:len(members)], nil
		return h
	}
	h.order = make([]int32, len(members))
	next := slices.Clone(h.before)
	for rank, host := range h.of {
		h.order[next[host]] = int32(rank)
		next[host]++
	}
	return h
}

// Consecutive reports whether each host's ranks follow one another.
func (h *Hosts) Consecutive() bool { return h.of == nil }

// Order returns every rank, host after host.
func (h *Hosts) Order() []int32 { return h.order }

// Before returns how many ranks the earlier hosts have. host may be one past the last.
func (h *Hosts) Before(host int) int { return int(h.before[host]) }

// On returns a host's ranks, in ascending order.
func (h *Hosts) On(host int) []int32 { return h.order[h.before[host]:h.before[host+1]] }

// Most returns the greatest number of ranks on a host.
func (h *Hosts) Most() int { return h.most }

// Lowest returns the lowest rank of each host.
func (h *Hosts) Lowest() []int32 { return h.lowest }

// Locate returns a rank's host, and its index in On(host).
func (h *Hosts) Locate(rank int) (host, local int) {
	if h.Consecutive() {
		next, _ := slices.BinarySearch(h.lowest, int32(rank+1))
		return next - 1, rank - int(h.lowest[next-1])
	}
	host = int(h.of[rank])
	local, _ = slices.BinarySearch(h.On(host), int32(rank))
	return host, local
}
