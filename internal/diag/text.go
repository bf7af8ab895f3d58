package diag

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

const (
	// namedOps is how many operations of one WaitAny are spelled out.
	namedOps = 3
	// maxGroups keeps the report of a large job to a screen or two.
	maxGroups = 40
	// minShifted is the fewest ranks worth folding by the distance to their peer.
	minShifted = 4
)

// A phrasing turns one rank's report into words.
type phrasing struct {
	*Report
	reports WaitReports // nil if the rank speaks for itself
	shifted bool        // name a peer by its distance, so that the ranks of a ring read alike
}

// Text returns the report as indented lines.
func (r *Report) Text() string { return render(RanksOf(r.Rank), phrasing{Report: r}.lines()) }

// Text returns the reports as indented lines, with the ranks that wait alike folded.
func (s WaitReports) Text() string {
	everyone := make([]int, len(s))
	for rank := range everyone {
		everyone[rank] = rank
	}
	var groups []group
	var alone []int
	for _, g := range s.fold(everyone, false) {
		if len(g.ranks) > 1 {
			groups = append(groups, g)
		} else {
			alone = append(alone, g.ranks[0])
		}
	}
	for _, g := range s.fold(alone, true) {
		if len(g.ranks) >= minShifted {
			groups = append(groups, g)
		} else {
			groups = append(groups, s.fold(g.ranks, false)...)
		}
	}
	slices.SortFunc(groups, func(a, b group) int { return a.ranks[0] - b.ranks[0] })
	var b strings.Builder
	left := 0
	for i, g := range groups {
		// A rank that waits for nothing is the likely cause, so it is always named.
		if i < maxGroups || len(s[g.ranks[0]].Waits) == 0 && i-left < 2*maxGroups {
			b.WriteString(render(RanksOf(g.ranks...), g.lines))
		} else {
			left++
		}
	}
	if left > 0 {
		fmt.Fprintf(&b, "  and %d more ranks or groups of ranks\n", left)
	}
	if deadlock := s.deadlock(); deadlock != "" {
		b.WriteString("  " + deadlock + "\n")
	}
	return b.String()
}

// A group is ranks whose reports read the same.
type group struct {
	ranks []int
	lines []string
}

func (s WaitReports) fold(ranks []int, shifted bool) (groups []group) {
	at := map[string]int{}
	for _, rank := range ranks {
		lines := phrasing{&s[rank], s, shifted}.lines()
		key := strings.Join(lines, "\n")
		if _, known := at[key]; !known {
			at[key], groups = len(groups), append(groups, group{lines: lines})
		}
		groups[at[key]].ranks = append(groups[at[key]].ranks, rank)
	}
	return groups
}

// render puts the ranks before each line that is not indented under another.
func render(ranks Ranks, lines []string) string {
	var b strings.Builder
	for _, line := range lines {
		if !strings.HasPrefix(line, " ") {
			line = ranks.String() + ": " + line
		}
		b.WriteString("  " + line + "\n")
	}
	return b.String()
}

func (p phrasing) lines() []string {
	if p.Absent != "" {
		return []string{p.Absent}
	}
	var waits []string
	times := map[string]int{}
	for i := range p.Waits {
		text := p.wait(&p.Waits[i])
		times[text]++
		if times[text] == 1 {
			waits = append(waits, text)
		}
	}
	slices.Sort(waits)
	var lines []string
	if !slices.ContainsFunc(p.Waits, func(w Wait) bool { return !w.Background }) {
		lines = append(lines, "not waiting in any MPI call")
	}
	for _, text := range waits {
		parts := strings.Split(text, "\n")
		if times[text] > 1 {
			parts[0] += fmt.Sprintf(" (%d goroutines)", times[text])
		}
		lines = append(lines, parts...)
	}
	for i := range p.Pending {
		op := &p.Pending[i]
		lines = append(lines, strings.Split("  pending: "+op.Call+" "+p.op(op)+notes(op), "\n")...)
	}
	if p.MorePending > 0 {
		lines = append(lines, fmt.Sprintf("  pending: %d more", p.MorePending))
	}
	return lines
}

func (p phrasing) wait(w *Wait) string {
	text := "in " + w.String()
	switch {
	case w.Background:
		text = cmp.Or(w.Call, "a nonblocking call") + " waits"
	case len(w.Ops) == 0:
		return text + ", for a nonblocking call"
	}
	var ops []string
	remarks := ""
	for i := range w.Ops[:min(len(w.Ops), namedOps)] {
		op := &w.Ops[i]
		phrase := p.op(op)
		switch {
		case op.Call == w.Call || op.Call == "":
		case op.Kind == Collective:
			phrase = "for " + op.Call + ", which waits " + phrase
		default:
			phrase = strings.TrimSpace("for " + op.Call + " " + phrase)
		}
		ops, remarks = append(ops, phrase), remarks+notes(op)
	}
	if more := len(w.Ops) - len(ops); more > 0 {
		ops = append(ops, fmt.Sprintf("%d more", more))
	}
	return strings.TrimSuffix(text+", "+strings.Join(ops, "; or "), ", ") + remarks
}

func (p phrasing) op(op *Op) string {
	tag := fmt.Sprint("tag ", op.Tag)
	if op.Tag < 0 {
		tag = "any tag"
	}
	switch op.Kind {
	case Send:
		return fmt.Sprintf("to %s, %s, %d bytes", p.peer(op.Peers), tag, op.Bytes)
	case Receive:
		return fmt.Sprintf("from %s, %s", p.peer(op.Peers), tag)
	case Collective:
		return "for " + p.cause(op).String()
	case Giving:
		return "until more of what it has given is received; at most 256 MiB may be unreceived"
	}
	if p.reports == nil {
		return "among " + op.Peers.String()
	}
	if missing := p.reports.outside(op); missing != nil {
		return "without " + missing.String()
	}
	return ""
}

func (p phrasing) peer(peers Ranks) string {
	if !peers.single() {
		return "any rank"
	}
	if !p.shifted {
		return peers.String()
	}
	n := len(p.reports)
	distance := (peers[0][0] - p.Rank + n) % n
	if distance > n/2 {
		distance -= n
	}
	return fmt.Sprintf("rank%+d (mod %d)", distance, n)
}

// cause follows a collective's waits to the first rank that is not in it, so
// that all who are in it name the same few.
func (p phrasing) cause(op *Op) Ranks {
	s, peers := p.reports, op.Peers
	for range s {
		if !peers.single() || uint(peers[0][0]) >= uint(len(s)) || !s[peers[0][0]].within(op.Context) {
			return peers
		}
		for theirs := range s[peers[0][0]].needs {
			if theirs.Context == op.Context {
				peers = theirs.Peers
			}
		}
	}
	return op.Peers
}

// outside returns the peers that are not in op's collective.
func (s WaitReports) outside(op *Op) Ranks {
	var ranks []int
	for rank := range op.Peers.all(len(s)) {
		if !s[rank].within(op.Context) {
			ranks = append(ranks, rank)
		}
	}
	return RanksOf(ranks...)
}

func notes(op *Op) (text string) {
	for _, miss := range op.NearMisses {
		text += "\n    " + miss
	}
	if op.Moving {
		text += "\n    it has matched, and is being transferred"
	} else if op.Throttled {
		text += "\n    its receiver keeps 64 MiB of small messages that it has not received, so this one waits for its receive"
	} else if op.Forced {
		text += "\n    -check makes a send of over 1 KiB wait for its receive"
	}
	return text
}
