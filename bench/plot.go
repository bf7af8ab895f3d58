package main

import (
	"bytes"
	"errors"
	"fmt"
	"image/color"
	"os"
	"path/filepath"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
)

// A chart shows one kind's aligned series, with a line for each MPI.
type chart struct {
	file, kind, title, axis string
	value                   func(bytes int, ns float64) float64
	logarithmic             bool
}

var charts = []chart{
	{"latency.svg", "pingpong", "Latency between two ranks on %s cores (lower is better)", "one-way time",
		func(_ int, ns float64) float64 { return ns }, true},
	{"bandwidth.svg", "stream", "Bandwidth between two ranks on %s cores (higher is better)", "GB/s",
		func(bytes int, ns float64) float64 { return float64(bytes) / ns }, false},
}

var (
	// Okabe and Ito's colours, which colour-blind readers can tell apart.
	nempiColour = color.RGBA{213, 94, 0, 255}
	peerColours = []color.RGBA{{0, 114, 178, 255}, {86, 180, 233, 255}, {0, 158, 115, 255}, {0, 0, 0, 255}, {204, 121, 167, 255}}
)

func (b *bench) prepareFolder() error {
	for _, c := range charts {
		name := filepath.Join(b.out, c.file)
		if _, err := os.Lstat(name); err == nil && !b.overwrite {
			return fmt.Errorf("%s exists; pass -overwrite, or another -out", name)
		}
	}
	return os.MkdirAll(b.out, 0o777)
}

func (b *bench) savePlots(points []point, figures []samples, in state) error {
	mode := os.O_EXCL
	if b.overwrite {
		mode = os.O_TRUNC
	}
	for _, c := range charts {
		in, lines := c.lines(points, figures, in, bestLine(b.lines))
		c.title = fmt.Sprintf(c.title, in)
		svg, err := c.draw(b.mpis, lines)
		if err != nil {
			return err
		}
		name, err := filepath.Abs(filepath.Join(b.out, c.file))
		if err != nil {
			return err
		}
		file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|mode, 0o666)
		if err != nil {
			return err
		}
		_, err = file.WriteString(svg)
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
		fmt.Fprintln(b.log, "bench: wrote", name)
	}
	return nil
}

// lines returns each MPI's line in a state, or in anyState if nempi met that one at too few sizes to draw.
func (c chart) lines(points []point, figures []samples, in state, bestLine float64) (state, []plotter.XYs) {
	lines := make([]plotter.XYs, len(figures[0]))
	for i, at := range points {
		for who, ns := range figures[i].medians(in, bestLine) {
			if at.kind == c.kind && at.skew == 0 && ns < failed {
				lines[who] = append(lines[who], plotter.XY{X: float64(at.bytes), Y: c.value(at.bytes, ns)})
			}
		}
	}
	if len(lines[len(lines)-1]) < 2 && in != anyState {
		return c.lines(points, figures, anyState, bestLine)
	}
	return in, lines
}

func (c chart) draw(mpis []*library, lines []plotter.XYs) (string, error) {
	p := c.frame()
	for who, l := range mpis {
		if lines[who] == nil {
			continue
		}
		line, err := plotter.NewLine(lines[who])
		if err != nil {
			return "", err
		}
		line.Color, line.Width = peerColours[who%len(peerColours)], 1.2
		switch l.family {
		case nempi:
			line.Color, line.Width = nempiColour, 2.4
		case openMPI:
			line.Dashes = []vg.Length{5, 2}
		}
		p.Add(line)
		p.Legend.Add(l.name, line)
	}
	if c.logarithmic {
		p.Y.Scale, p.Y.Tick.Marker = plot.LogScale{}, powers(10, showDecade)
		p.Y.Min, p.Y.Max = p.Y.Min/1.5, max(p.Y.Max*1.5, p.Y.Min*10) // at least one tick
	} else {
		p.Y.Min, p.Y.Max = 0, p.Y.Max*1.05
	}

	canvas, err := p.WriterTo(540, 320, "svg")
	if err != nil {
		return "", err
	}
	var svg bytes.Buffer
	if _, err := canvas.WriteTo(&svg); err != nil {
		return "", err
	}
	// The text is laid out in Liberation Sans, which few readers have; these others share its widths.
	return strings.ReplaceAll(svg.String(), "font-family:Liberation Sans", "font-family:Liberation Sans,Arial,Helvetica,sans-serif"), nil
}

// frame returns the titles, axes and grid.
func (c chart) frame() *plot.Plot {
	p := plot.New()
	p.Title.Text, p.X.Label.Text, p.Y.Label.Text = c.title, "message size in bytes", c.axis
	p.Title.Padding, p.Y.Label.Padding, p.X.Label.Padding = 8, 6, 4
	for _, f := range []*font.Font{
		&p.Title.TextStyle.Font, &p.Legend.TextStyle.Font,
		&p.X.Label.TextStyle.Font, &p.X.Tick.Label.Font, &p.Y.Label.TextStyle.Font, &p.Y.Tick.Label.Font,
	} {
		f.Variant = "Sans"
	}
	p.X.Scale, p.X.Tick.Marker = plot.LogScale{}, powers(4, func(v float64) string { return shortSize(int(v)) })
	p.Legend.Top, p.Legend.Left, p.Legend.XOffs, p.Legend.YOffs, p.Legend.Padding = true, true, 10, -10, 3
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = color.Gray{Y: 228}, color.Gray{Y: 228}
	p.Add(grid)
	return p
}

// powers puts a tick at each power of base.
func powers(base float64, label func(float64) string) plot.TickerFunc {
	return func(low, high float64) (ticks []plot.Tick) {
		for v := 1.0; v <= high; v *= base {
			if v >= low {
				ticks = append(ticks, plot.Tick{Value: v, Label: label(v)})
			}
		}
		return ticks
	}
}

func showDecade(ns float64) string {
	return strings.NewReplacer(".00 ", " ", ".0 ", " ").Replace(showTime(ns))
}
