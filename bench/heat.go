package main

import (
	"context"
	"fmt"
)

const heatSize = 256 // as in examples/heat

func (b *bench) heat(ctx context.Context) error {
	t, err := b.inTurns(ctx, job{program: "heat", ranks: b.heatRanks, steps: b.heatSteps})
	if err != nil {
		return err
	}
	field, err := sameField(b.mpis, t.fields)
	if err != nil {
		return err
	}
	fmt.Fprintf(b.report, "\n## Heat solver\n\n%d steps on %d × %d cells and %d ranks, the median of %d runs. "+
		"Communication is the ranks' mean time in MPI calls, waiting included; the rest of the total compares Go with C.\n\n",
		b.heatSteps, heatSize, heatSize, b.heatRanks, b.rounds)
	fmt.Fprint(b.report, head([]string{"time"}, append(b.names(), "ratio")))
	for i, name := range []string{"total", "communication"} {
		fmt.Fprint(b.report, cells(append([]string{name}, showTimes(t.figures[i].medians(anyState, 0))...)...))
	}
	if field != "" {
		fmt.Fprintf(b.report, "\nEvery run that finished gave the same grid and field: %s.\n", field)
	}
	return nil
}

// sameField returns the grid and digest on which all runs agree.
func sameField(mpis []*library, fields [][]string) (string, error) {
	var field, owner string
	for i, runs := range fields {
		for _, got := range runs {
			if field == "" {
				field, owner = got, mpis[i].name
			}
			if got == "" || got != field {
				return "", fmt.Errorf("the heat solver's fields differ: %s gave %q, and %s gave %q", owner, field, mpis[i].name, got)
			}
		}
	}
	return field, nil
}
