package diag

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
)

// A Region is the sum of one rank's passes through the regions of one name.
type Region struct {
	Name         string
	Calls, Open  int64         // Open ones have not ended, and count until now
	Time, Waited time.Duration // Waited is the part of Time in which the rank waited
}

// regionSum is the sum of the ranks' Regions of one name.
type regionSum struct {
	Region
	ranks, slowest int
	longest        time.Duration
}

// regionTable returns the table of -stats, or "" if no rank has a region.
func regionTable(ranks []*Traffic) string {
	sums := sumRegions(ranks)
	if len(sums) == 0 {
		return ""
	}
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprint(w, "region\tcalls\tmean\tlongest\ton rank\twaiting\t\n")
	for _, s := range sums[:min(len(sums), namedRows)] {
		fmt.Fprintf(w, "%s\t%d\t%.3fs\t%.3fs\t%d\t%.0f%%\t", printable(s.Name), s.Calls,
			s.Time.Seconds()/float64(s.ranks), s.longest.Seconds(), s.slowest, 100*float64(s.Waited)/float64(max(s.Time, 1)))
		if s.Open > 0 {
			fmt.Fprintf(w, "  %d not ended", s.Open)
		}
		fmt.Fprintln(w)
	}
	_ = w.Flush() // a Builder takes everything
	if len(sums) > namedRows {
		fmt.Fprintf(&b, "  %d more regions took less\n", len(sums)-namedRows)
	}
	return b.String()
}

// sumRegions returns the longest first.
func sumRegions(ranks []*Traffic) (sums []*regionSum) {
	byName := map[string]*regionSum{}
	for rank, t := range ranks {
		if t == nil {
			continue
		}
		for _, r := range t.Regions {
			s := byName[r.Name]
			if s == nil {
				s = &regionSum{Region: Region{Name: r.Name}, slowest: rank}
				byName[r.Name], sums = s, append(sums, s)
			}
			s.ranks++
			s.Calls, s.Open, s.Time, s.Waited = s.Calls+r.Calls, s.Open+r.Open, s.Time+r.Time, s.Waited+r.Waited
			if r.Time > s.longest {
				s.longest, s.slowest = r.Time, rank
			}
		}
	}
	slices.SortStableFunc(sums, func(a, b *regionSum) int { return cmp.Compare(b.longest, a.longest) })
	return sums
}

// printable quotes a name that a terminal would act on, or that could not be seen.
func printable(name string) string {
	if quoted := strconv.Quote(name); name == "" || quoted[1:len(quoted)-1] != name {
		return quoted
	}
	return name
}
