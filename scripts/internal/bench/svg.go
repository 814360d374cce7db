package main

import (
	"bytes"
	"fmt"
	"html"
	"math"
	"slices"
)

const (
	chartWidth = 760.0
	ink        = "#222"
	faint      = "#ddd"
	grey       = "#9aa0a6"
)

// palette stays distinct to the colour-blind.
var palette = []string{"#0072b2", "#e69f00", "#cc79a7"}

type canvas struct{ bytes.Buffer }

// newCanvas paints its own background, so that a chart reads on a dark page too.
func newCanvas(title string, height float64) *canvas {
	c := &canvas{}
	fmt.Fprintf(c, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]g" height="%[2]g" viewBox="0 0 %[1]g %[2]g" `+
		`font-family="sans-serif" font-size="13" fill="%[3]s" role="img">`+"\n<title>%[4]s</title>\n",
		chartWidth, height, ink, html.EscapeString(title))
	c.rect(0, 0, chartWidth, height, "#fff")
	fmt.Fprintf(c, `<text x="16" y="26" font-size="16" font-weight="bold">%s</text>`+"\n", html.EscapeString(title))
	return c
}

func (c *canvas) rect(x, y, width, height float64, colour string) {
	fmt.Fprintf(c, `<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" fill="%s"/>`+"\n", x, y, width, height, colour)
}

func (c *canvas) text(x, y float64, anchor, text string) {
	fmt.Fprintf(c, `<text x="%.1f" y="%.1f" text-anchor="%s">%s</text>`+"\n", x, y, anchor, html.EscapeString(text))
}

func (c *canvas) finish() []byte { return append(c.Bytes(), "</svg>\n"...) }

type bar struct {
	label      string
	value      float64
	emphasised bool
}

// barChart returns nil when there is nothing to draw.
func barChart(title string, bars []bar) []byte {
	const top, pitch, thickness, left, longest = 46.0, 28.0, 20.0, 320.0, 360.0
	var highest float64
	for _, b := range bars {
		highest = max(highest, b.value)
	}
	if highest == 0 {
		return nil
	}
	c := newCanvas(title, top+pitch*float64(len(bars))+10)
	for i, b := range bars {
		y, length, colour := top+pitch*float64(i), longest*b.value/highest, grey
		if b.emphasised {
			colour = palette[0]
		}
		c.text(left-8, y+15, "end", b.label)
		c.rect(left, y, length, thickness, colour)
		c.text(left+length+6, y+15, "start", number(b.value))
	}
	return c.finish()
}

type line struct {
	label  string
	points []point
}

// An axis is linear from zero, or logarithmic.
type axis struct {
	label string
	log   bool
	ticks []float64
}

// cover chooses round ticks that span some values above zero.
func (a *axis) cover(values []float64) {
	lowest, highest := slices.Min(values), slices.Max(values)
	power := func(value float64) float64 { return math.Pow(10, math.Floor(math.Log10(value))) }
	tick, next := power(lowest), func(tick float64) float64 { return tick * 10 }
	if !a.log {
		const stepsMax = 6
		step := power(highest / stepsMax)
		for _, factor := range []float64{2, 2.5, 2} { // gives 2, 5 and 10 times the power
			if highest/step > stepsMax {
				step *= factor
			}
		}
		tick, next = 0, func(tick float64) float64 { return tick + step }
	}
	for a.ticks = []float64{tick}; tick < highest || len(a.ticks) < 2; a.ticks = append(a.ticks, tick) {
		tick = next(tick)
	}
}

// place maps a value to between the positions of the axis's two ends.
func (a *axis) place(value, from, to float64) float64 {
	first, last := a.ticks[0], a.ticks[len(a.ticks)-1]
	if a.log {
		value, first, last = math.Log(value), math.Log(first), math.Log(last)
	}
	return from + (to-from)*(value-first)/(last-first)
}

// lineChart returns nil when there is nothing to draw.
func lineChart(title string, x, y axis, lines []line) []byte {
	const left, right, top, bottom, legendPitch = 90.0, chartWidth - 44, 72.0, 330.0, 240.0
	var xs, ys []float64
	for _, l := range lines {
		for _, p := range l.points {
			xs, ys = append(xs, p.X), append(ys, p.Y)
		}
	}
	if len(xs) == 0 {
		return nil
	}
	x.cover(xs)
	y.cover(ys)
	c := newCanvas(title, bottom+52)
	for _, tick := range y.ticks {
		c.rect(left, y.place(tick, bottom, top), right-left, 1, faint)
		c.text(left-8, y.place(tick, bottom, top)+5, "end", number(tick))
	}
	for _, tick := range x.ticks {
		c.rect(x.place(tick, left, right), bottom, 1, 5, grey)
		c.text(x.place(tick, left, right), bottom+20, "middle", number(tick))
	}
	c.text((left+right)/2, bottom+42, "middle", x.label)
	for i, l := range lines {
		colour, legend := palette[i%len(palette)], 16+legendPitch*float64(i)
		c.rect(legend, 44, 14, 4, colour)
		c.text(legend+20, 51, "start", l.label)
		fmt.Fprintf(c, `<polyline fill="none" stroke="%s" stroke-width="2.5" stroke-linejoin="round" points="`, colour)
		for _, p := range l.points {
			fmt.Fprintf(c, "%.1f,%.1f ", x.place(p.X, left, right), y.place(p.Y, bottom, top))
		}
		fmt.Fprintln(c, `"/>`)
	}
	return c.finish()
}
