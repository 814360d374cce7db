package main

import (
	"bytes"
	"image/color"
	"os"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// Sizes are in points.
const (
	chartWidth      = 570
	lineChartHeight = 290
	barThickness    = 15
	barPitch        = 21
	margin          = 10
)

var (
	// palette has colours that colour-blind readers can tell apart.
	palette = []color.Color{
		color.RGBA{0x00, 0x72, 0xb2, 0xff}, color.RGBA{0xe6, 0x9f, 0x00, 0xff}, color.RGBA{0xcc, 0x79, 0xa7, 0xff},
	}
	grey  = color.Gray{0xa0}
	faint = color.Gray{0xdd}
)

func init() {
	plot.DefaultFont = font.Font{Typeface: "Liberation", Variant: "Sans"}
	plotter.DefaultFont = plot.DefaultFont
}

// A chart can be saved as an SVG file.
type chart interface {
	// plot returns nil when there is nothing to draw.
	plot() (_ *plot.Plot, height vg.Length, _ error)
}

func saveChart(c chart, path string) error {
	p, height, err := c.plot()
	if p == nil || err != nil {
		return err
	}
	canvas := vgsvg.New(chartWidth, height)
	page := draw.New(canvas)
	page.SetColor(color.White) // so that the chart reads on a dark page too
	page.Fill(page.Path())
	p.Draw(draw.Crop(page, margin, -margin, margin, -margin))
	var svg bytes.Buffer
	if _, err := canvas.WriteTo(&svg); err != nil {
		return err
	}
	// Few readers have the font that the text was laid out in. Arial has the same widths.
	const family = "font-family:Liberation Sans"
	return os.WriteFile(path, bytes.ReplaceAll(svg.Bytes(), []byte(family), []byte(family+",Arial,sans-serif")), 0o600)
}

func newPlot(title string) *plot.Plot {
	p := plot.New()
	p.Title.Text, p.Title.Padding = title, margin
	return p
}

type bar struct {
	label      string
	value      float64
	emphasised bool
}

// A barChart has horizontal bars, with the first at the top.
type barChart struct {
	title string
	bars  []bar
}

func (c barChart) plot() (*plot.Plot, vg.Length, error) {
	if len(c.bars) == 0 {
		return nil, 0, nil
	}
	p := newPlot(c.title)
	var names []string
	var values plotter.XYLabels
	for _, b := range slices.Backward(c.bars) {
		drawn, err := plotter.NewBarChart(plotter.Values{b.value}, barThickness)
		if err != nil {
			return nil, 0, err
		}
		row := float64(len(names))
		drawn.Horizontal, drawn.XMin, drawn.Color, drawn.LineStyle.Width = true, row, grey, 0
		if b.emphasised {
			drawn.Color = palette[0]
		}
		p.Add(drawn)
		names = append(names, b.label)
		values.XYs = append(values.XYs, plotter.XY{X: b.value, Y: row})
		values.Labels = append(values.Labels, number(b.value))
	}
	labels, err := plotter.NewLabels(values)
	if err != nil {
		return nil, 0, err
	}
	for i := range labels.TextStyle {
		labels.TextStyle[i].YAlign = text.YCenter
	}
	labels.Offset.X = margin / 2
	p.Add(labels)
	p.NominalY(names...)
	p.Y.Padding = 4 * margin // room for a wider fallback font
	p.HideX()
	return p, vg.Length(5*margin + barPitch*len(names)), nil
}

type line struct {
	label  string
	points []point
}

// An axis is linear from zero, or logarithmic.
type axis struct {
	label string
	log   bool
}

// apply sets up an axis that already spans its values.
func (a axis) apply(to *plot.Axis) {
	to.Label.Text = a.label
	var ticker plot.Ticker = plot.DefaultTicks{}
	if a.log {
		to.Scale, ticker = plot.LogScale{}, plot.LogTicks{}
		to.Min, to.Max = to.Min/2, to.Max*2 // pad the range, which is empty if there is only one value
	} else {
		to.Min = 0
	}
	to.Tick.Marker = plot.TickerFunc(func(low, high float64) []plot.Tick {
		ticks := ticker.Ticks(low, high)
		for i, tick := range ticks {
			if !tick.IsMinor() {
				ticks[i].Label = number(tick.Value)
			}
		}
		return ticks
	})
}

type lineChart struct {
	title string
	x, y  axis
	lines []line
}

func (c lineChart) plot() (*plot.Plot, vg.Length, error) {
	if !slices.ContainsFunc(c.lines, func(l line) bool { return len(l.points) > 0 }) {
		return nil, 0, nil
	}
	p := newPlot(c.title)
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = nil, faint
	p.Add(grid)
	for i, l := range c.lines {
		var points plotter.XYs
		for _, at := range l.points {
			points = append(points, plotter.XY(at))
		}
		drawn, err := plotter.NewLine(points)
		if err != nil {
			return nil, 0, err
		}
		drawn.Color, drawn.Width = palette[i%len(palette)], 2
		p.Add(drawn)
		p.Legend.Add(l.label, drawn)
	}
	c.x.apply(&p.X)
	c.y.apply(&p.Y)
	// The legend gets free room above the lines.
	p.Legend.Top, p.Legend.Left, p.Legend.Padding = true, true, 3
	p.Y.Max *= 1 + 0.1*float64(len(c.lines))
	return p, lineChartHeight, nil
}
