package autosize

import (
	"math"
	"time"
)

const (
	// A trial of one size lasts at least trialBuckets buckets and at least trialTime.
	trialBuckets = 2
	trialTime    = 250 * time.Millisecond
	// noise is the typical measurement error in the logarithm of the ratio between two trials' costs.
	noise = 0.2
	// memory is the factor by which earlier comparisons lose weight each time a new one is added.
	memory = 0.95
	// minSizeRatio is how many times larger one trial's buckets must be than another's for the two to be compared.
	minSizeRatio = 1.3
)

// shape has the two parameters of a model of how the cost per row depends on the bucket size.
type shape struct {
	overhead float64 // a bucket's fixed cost, in rows
	crowding float64 // the size at which a row costs twice as much, as caches and sort memory overflow
}

// ratio divides the cost per row at one size by that at another. The machine's absolute speed cancels out.
func (s shape) ratio(size, to float64) float64 { return s.cost(size) / s.cost(to) }

func (s shape) cost(size float64) float64 { return 1 + s.overhead/size + size/s.crowding }

// usual is the shape that is assumed before any trial has run.
var usual = shape{overhead: 3000, crowding: 3e6}

// guess is a candidate shape, with how well it fits the trials.
type guess struct {
	shape
	// Both are negative log-likelihoods: unusual is the prior, and misfit comes from the comparisons so far.
	unusual, misfit float64
}

// guesses returns a grid of candidate shapes, with each parameter from 1/1,000 to 1,000 times its usual value.
func guesses() (all []guess) {
	const steps, spread = 10, 2.5
	step := math.Log(1000) / steps
	for i := -steps; i <= steps; i++ {
		for j := -steps; j <= steps; j++ {
			x, y := float64(i)*step, float64(j)*step
			s := shape{usual.overhead * math.Exp(x), usual.crowding * math.Exp(y)}
			all = append(all, guess{shape: s, unusual: (x*x + y*y) / (2 * spread * spread)})
		}
	}
	return all
}

// trial is a run of consecutive buckets of one size.
type trial struct {
	buckets, rows int
	took          time.Duration
}

func (t trial) size() float64   { return float64(t.rows) / float64(t.buckets) }
func (t trial) perRow() float64 { return t.took.Seconds() / float64(t.rows) }

// curve learns what a row costs in buckets of any size. A trial is compared only with the previous one, because a
// machine's speed drifts by more than the difference between good sizes.
type curve struct {
	open, last trial
	guesses    []guess
	shape      shape // the mean of the guesses, weighted by their likelihood
}

func newCurve() *curve { return &curve{guesses: guesses(), shape: usual} }

// add counts a bucket, and reports whether it completes a trial.
func (c *curve) add(rows int, took time.Duration) bool {
	c.open = trial{c.open.buckets + 1, c.open.rows + rows, c.open.took + took}
	if c.open.buckets < trialBuckets || c.open.took < trialTime {
		return false
	}
	c.endTrial()
	return true
}

func (c *curve) endTrial() {
	before, now := c.last, c.open
	c.open = trial{}
	if now.buckets < trialBuckets || now.took <= 0 {
		return
	}
	c.last = now
	if before.buckets > 0 && max(now.size(), before.size()) >= minSizeRatio*min(now.size(), before.size()) {
		c.compare(now, before)
	}
}

func (c *curve) compare(now, before trial) {
	var weights, overhead, crowding float64
	for i := range c.guesses {
		g := &c.guesses[i]
		miss := math.Log(now.perRow()/before.perRow()/g.ratio(now.size(), before.size())) / noise
		// The error follows Student's t with four degrees of freedom. Its heavy tails keep one stalled trial from
		// outweighing the rest.
		g.misfit = memory*g.misfit + 2.5*math.Log1p(miss*miss/4)
		weight := math.Exp(-g.unusual - g.misfit)
		weights += weight
		overhead += weight * math.Log(g.overhead)
		crowding += weight * math.Log(g.crowding)
	}
	c.shape = shape{math.Exp(overhead / weights), math.Exp(crowding / weights)}
}

// perRow returns the expected seconds per row in buckets of this size, or 0 before the first trial.
func (c *curve) perRow(size float64) float64 {
	if c.last.buckets == 0 {
		return 0
	}
	return c.last.perRow() * c.shape.ratio(size, c.last.size())
}
