package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
)

// table times the rows, and judges them only at the end, when most is known of the line.
func (b *bench) table(ctx context.Context) error {
	var all []samples
	for i, r := range b.rows {
		fmt.Fprintf(b.log, "bench: row %d of %d, %v\n", i+1, len(b.rows), r)
		s, err := b.timeRow(ctx, r)
		if err != nil {
			return err
		}
		all = append(all, s)
	}
	text := b.showTable(all)
	fmt.Fprintf(b.report, "\n## Rows\n\n%s", text)
	if b.page == "" || b.failures > 0 {
		return nil
	}
	return writeTable(b.page, b.setting+"\n"+text)
}

// timeRow takes up to as many rounds again, while the MPIs have met no state of the cores in common.
func (b *bench) timeRow(ctx context.Context, r row) (samples, error) {
	t, err := b.inTurns(ctx, r.job())
	if err != nil {
		return nil, err
	}
	s := t.figures[0]
	for range b.rounds {
		if !t.job.timesLine() || t.broken || s.compare(bestLine(b.lines))[0].state != anyState {
			break
		}
		if err := b.round(ctx, t); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// showTable gives the headline, and for each row the state in which nempi does worse.
func (b *bench) showTable(all []samples) string {
	line := bestLine(b.lines)
	table := head([]string{"row", "cores"}, slices.Concat(b.names(), []string{"ratio", "other state"}))
	var ratios []float64
	for i, s := range all {
		states, other := s.compare(line), absent
		if len(states) > 1 {
			other = showRatio(ratio(states[1].times))
		}
		worse := states[0]
		table += cells(slices.Concat([]string{b.rows[i].String(), string(worse.state)}, showTimes(worse.times), []string{other})...)
		ratios = append(ratios, ratio(worse.times))
	}
	if line > 0 {
		table += fmt.Sprintf("\nA bare cache line took %s at best, and %s in the median.\n", showTime(line), showTime(median(b.lines)))
	}
	return headline(b.rows, ratios) + table
}

// headline leaves out the rows that no peer finished.
func headline(rows []row, ratios []float64) string {
	var known []float64
	var lost []string
	for i, r := range ratios {
		if math.IsNaN(r) {
			continue
		}
		known = append(known, r)
		if r > 1 {
			lost = append(lost, fmt.Sprintf("`%v` (%s)", rows[i], showRatio(r)))
		}
	}
	if len(known) == 0 {
		return ""
	}
	worst := slices.Index(ratios, slices.Max(known))
	text := fmt.Sprintf("**Median ratio %s. Rows lost: %d of %d. Worst: %s, in `%v`.**\n\n",
		showRatio(median(known)), len(lost), len(known), showRatio(ratios[worst]), rows[worst])
	if len(lost) > 0 {
		text += "Lost: " + strings.Join(lost, ", ") + ".\n\n"
	}
	return text
}
