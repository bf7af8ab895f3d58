package main

import (
	"context"
	"fmt"
	"strconv"
)

const heatSize = 256 // as in examples/heat

func (b *bench) heat(ctx context.Context) error {
	args := []string{strconv.Itoa(heatSize), strconv.Itoa(b.heatSteps)}
	runs, err := b.inTurns(ctx, job{program: "heat", args: args, ranks: b.heatRanks, figures: 2}, b.rounds)
	if err != nil {
		return err
	}
	field, err := sameField(b.mpis, runs)
	if err != nil {
		return err
	}
	fmt.Fprintf(b.report, "\n## Heat solver\n\n%d steps on %d × %d cells and %d ranks, best of %d for each line. "+
		"Communication is the ranks' mean time in MPI calls, waiting included; the rest of the total compares Go with C.\n\n",
		b.heatSteps, heatSize, heatSize, b.heatRanks, b.rounds)
	b.printHead("time")
	b.printTimes("total", best(runs, 0))
	b.printTimes("communication", best(runs, 1))
	if field != "" {
		fmt.Fprintf(b.report, "\nEvery run that finished gave the same grid and field: %s.\n", field)
	}
	return nil
}

// sameField returns the grid and digest on which all runs agree.
func sameField(mpis []*library, runs [][]result) (string, error) {
	var field, owner string
	for i, results := range runs {
		for _, r := range results {
			if field == "" {
				field, owner = r.field, mpis[i].name
			}
			if r.field == "" || r.field != field {
				return "", fmt.Errorf("the heat solver's fields differ: %s gave %q, and %s gave %q", owner, field, mpis[i].name, r.field)
			}
		}
	}
	return field, nil
}
