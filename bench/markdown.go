package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

const absent = "–"

// cells makes a line of a table.
func cells(all ...string) string {
	var line string
	for _, cell := range all {
		line += "| " + strings.ReplaceAll(cell, "|", `\|`) + " "
	}
	return line + "|\n"
}

// head starts a table whose columns of words come before those of figures.
func head(words, figures []string) string {
	return cells(slices.Concat(words, figures)...) + "|" + strings.Repeat("---|", len(words)) + strings.Repeat("--:|", len(figures)) + "\n"
}

func (b *bench) names() (names []string) {
	for _, l := range b.mpis {
		names = append(names, l.name)
	}
	return names
}

// showTimes gives a cell for each MPI, and one for the ratio.
func showTimes(times []float64) (shown []string) {
	for _, ns := range times {
		shown = append(shown, showTime(ns))
	}
	return append(shown, showRatio(ratio(times)))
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
