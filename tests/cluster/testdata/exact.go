package main

import (
	"fmt"
	"io"
)

// This file stands in for heat's picture.go, whose shades would hide a wrong low bit.

func printMap(w io.Writer, field []float64, _ int) { fmt.Fprintf(w, "field %x\n", field) }

func writePNG(string, []float64, int) error { panic("no picture in this build") }
