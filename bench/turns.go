package main

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"
)

// A trial holds what the MPIs' runs of one job have given so far.
type trial struct {
	job     job
	figures []samples
	fields  [][]string // the heat solver's digests, by MPI
	broken  bool       // nempi has failed once, so none of its runs count
}

// inTurns runs j with each MPI, one after another, so that a change in the machine falls on all alike.
func (b *bench) inTurns(ctx context.Context, j job) (*trial, error) {
	t := &trial{job: j, figures: make([]samples, j.figures()), fields: make([][]string, len(b.mpis))}
	for i := range t.figures {
		t.figures[i] = make(samples, len(b.mpis))
	}
	for range b.rounds {
		if err := b.round(ctx, t); err != nil {
			return nil, err
		}
	}
	return t, nil
}

// round gives each MPI one more run. Only an interruption is an error.
func (b *bench) round(ctx context.Context, t *trial) error {
	for who, l := range b.mpis {
		if !l.suits(t.job, runtime.NumCPU()) || l.family == nempi && t.broken {
			continue
		}
		r, err := b.launch(ctx, l, t.job)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			fmt.Fprintf(b.log, "bench: %s failed in %s: %v\n", l.name, t.job.program, err)
		}
		if err != nil && l.family == nempi {
			t.broken = true
			b.failures++
		}
		t.add(who, r, err == nil)
	}
	return nil
}

func (t *trial) add(who int, r result, finished bool) {
	for i, s := range t.figures {
		if s[who] == nil || t.broken && who == len(s)-1 {
			s[who] = []batch{}
		}
		if finished {
			s[who] = append(s[who], r.batches[i]...)
		}
	}
	if finished {
		t.fields[who] = append(t.fields[who], r.field)
	}
}

// A result is what one run printed.
type result struct {
	batches [][]batch // for each figure
	field   string
}

func (b *bench) launch(ctx context.Context, l *library, j job) (result, error) {
	line, err := b.lineFile(j)
	if err != nil {
		return result{}, err
	}
	args, env := l.command(j, runtime.NumCPU())
	start := time.Now()
	output, err := execute(ctx, b.timeout, env, l.launcher, append(args, j.arguments(b.batch, line)...))
	if err != nil {
		return result{}, err
	}
	if j.timedWhole() {
		return result{batches: [][]batch{{{ns: float64(time.Since(start))}}}}, nil
	}
	r, err := parseResult(output, j.figures())
	for _, one := range slices.Concat(r.batches...) {
		if one.before > 0 {
			b.lines = append(b.lines, one.before, one.after)
		}
	}
	return r, err
}

// parseResult reads the form that package loops describes, and skips what else a launcher prints.
func parseResult(output string, figures int) (result, error) {
	r := result{batches: make([][]batch, figures)}
	for line := range strings.SplitSeq(output, "\n") {
		switch key, value, _ := strings.Cut(line, " "); key {
		case "field":
			r.field = value
		case "ns":
			var figure int
			var one batch
			if _, err := fmt.Sscan(value, &figure, &one.ns, &one.before, &one.after); err != nil || figure < 0 || figure >= figures {
				return result{}, fmt.Errorf("printed %q", line)
			}
			r.batches[figure] = append(r.batches[figure], one)
		}
	}
	if missing := slices.IndexFunc(r.batches, func(b []batch) bool { return b == nil }); missing >= 0 {
		return result{}, fmt.Errorf("printed no time for figure %d", missing)
	}
	return r, nil
}

// watchLine runs nempi a few times for the line's sake. A short run could otherwise see only far cores, and take them for near.
func (b *bench) watchLine(ctx context.Context) error {
	j := job{program: "loops", ranks: 2, points: []point{{kind: "pingpong", bytes: 8}}}
	for range watchesPerRound * b.rounds {
		if _, err := b.launch(ctx, b.mpis[len(b.mpis)-1], j); err != nil {
			return err
		}
	}
	return nil
}

// watchesPerRound makes about three seconds at the defaults; the cores move every few seconds.
const watchesPerRound = 4
