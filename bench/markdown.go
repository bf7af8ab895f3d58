package main

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

const absent = "–"

func (b *bench) printCells(cells ...string) {
	for _, cell := range cells {
		fmt.Fprintf(b.report, "| %s ", strings.ReplaceAll(cell, "|", `\|`))
	}
	fmt.Fprintln(b.report, "|")
}

// printHead starts a table that has a column for each MPI.
func (b *bench) printHead(first string) {
	cells := []string{first}
	for _, l := range b.mpis {
		cells = append(cells, l.name)
	}
	b.printCells(append(cells, "ratio")...)
	fmt.Fprintf(b.report, "|---|%s\n", strings.Repeat("--:|", len(cells)))
}

// printTimes adds a line to that table, and returns its ratio.
func (b *bench) printTimes(name string, times []float64) float64 {
	cells := []string{name}
	for _, ns := range times {
		cells = append(cells, showTime(ns))
	}
	r := ratio(times)
	b.printCells(append(cells, showRatio(r))...)
	return r
}

// showTime gives three digits.
func showTime(ns float64) string {
	switch {
	case math.IsNaN(ns):
		return absent
	case ns == failed:
		return "failed"
	}
	for _, unit := range []string{"ns", "µs", "ms"} {
		if ns < 999.5 {
			return strings.TrimSuffix(fmt.Sprintf("%#.3g", ns), ".") + " " + unit
		}
		ns /= 1000
	}
	return fmt.Sprintf("%.2f s", ns)
}

func showRatio(r float64) string {
	switch {
	case math.IsNaN(r):
		return absent
	case r == failed:
		return "failed"
	case r < 0.1:
		return fmt.Sprintf("%.3f", r)
	}
	return fmt.Sprintf("%.2f", r)
}

// shortSize writes a whole number of MiB or KiB with M or K.
func shortSize(bytes int) string {
	switch {
	case bytes > 0 && bytes%(1<<20) == 0:
		return strconv.Itoa(bytes>>20) + "M"
	case bytes > 0 && bytes%(1<<10) == 0:
		return strconv.Itoa(bytes>>10) + "K"
	}
	return strconv.Itoa(bytes)
}
