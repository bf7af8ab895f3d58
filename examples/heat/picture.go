package main

import (
	"bytes"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"io"
	"os"
)

// warmth is 0 for cold and 1 for hot.
func warmth(degrees float64) float64 { return (degrees - cold) / (hot - cold) }

func printMap(w io.Writer, field []float64, n int) {
	const width, height, shades = 48, 20, " .:-=+*#%@"
	for y := range height {
		line := make([]byte, width)
		for x := range line {
			degrees := field[y*n/height*n+x*n/width]
			line[x] = shades[int(warmth(degrees)*float64(len(shades)-1)+0.5)]
		}
		fmt.Fprintf(w, "|%s|\n", line)
	}
	fmt.Fprintf(w, "%g° [%s] %g°\n", cold, shades, hot)
}

// writePNG shades the plate from black through red and yellow to white.
func writePNG(name string, field []float64, n int) error {
	level := func(v float64) uint8 { return uint8(255 * min(max(v, 0), 1)) }
	picture := image.NewRGBA(image.Rect(0, 0, n, n))
	for i, degrees := range field {
		v := 3 * warmth(degrees)
		picture.SetRGBA(i%n, i/n, color.RGBA{R: level(v), G: level(v - 1), B: level(v - 2), A: 255})
	}
	var file bytes.Buffer
	if err := png.Encode(&file, picture); err != nil {
		return err
	}
	return os.WriteFile(name, file.Bytes(), 0o666)
}
