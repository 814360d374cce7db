package bucketer

import (
	"time"

	"github.com/bucketgate/bucketgate/schema"
)

const (
	minAutoSize = 100
	maxAutoSize = 1_000_000

	// A trial of one size lasts this many buckets and this long, at least.
	trialBuckets = 2
	trialTime    = 250 * time.Millisecond
	// The search stays at its best size for so many trials before it looks around again.
	minRest, maxRest = 4, 32
	// memory is the weight that earlier trials of a size keep beside each new one.
	memory = 0.7

	// Smaller buckets are fresher and take less memory, so a larger size must prove itself and a smaller need not.
	gainToGrow   = 0.04
	lossToShrink = 0.015
	// A gain below clearGain may be a slow spell of the machine, so a larger size must show it twice.
	clearGain = 0.15
	// Trials beyond usualSize are dear, so there the search looks down first, and is slow to look up.
	usualSize = 20_000
)

// Search says what a Sizer looks for.
type Search struct {
	Start         schema.BucketSize
	Load, Deliver bool // whose time counts
	// Lag is how many buckets it takes for a new size to show in the loader's pace.
	Lag int
}

// Sizer searches for the bucket size that costs the least time for each row. It tries twice and half its best size,
// moves if one is cheaper, and rests ever longer while neither is. It is told only of buckets that were filled from a
// backlog, since the others measure the producers, so it stays put while a feed is quiet.
type Sizer struct {
	search Search
	costs  map[int]*costs // by rung: the size is Start doubled that many times

	best, trying int
	direction    int
	failures     int  // neighbours in a row that were no cheaper
	doubted      bool // the larger neighbour has won once, narrowly
	rest, rested int  // trials to stay at the best size, and how many that was last time
	buckets      int  // of this trial, the first Lag included
	trial        cost
}

type costs struct{ load, deliver cost }

type cost struct{ seconds, rows float64 }

func (c cost) perRow() float64 { return c.seconds / c.rows }

func (c *cost) blend(more cost, keep float64) {
	c.seconds, c.rows = c.seconds*keep+more.seconds, c.rows*keep+more.rows
}

// NewSizer starts a search.
func NewSizer(search Search) *Sizer {
	search.Start = min(max(search.Start, minAutoSize), maxAutoSize)
	s := &Sizer{search: search, costs: map[int]*costs{0: {}}, direction: 1}
	if search.Start > usualSize {
		s.direction = -1
	}
	return s
}

// Size is the size of the next bucket.
func (s *Sizer) Size() schema.BucketSize { return s.sizeAt(s.trying) }

func (s *Sizer) sizeAt(rung int) schema.BucketSize {
	if rung < 0 {
		return s.search.Start >> -rung
	}
	return s.search.Start << rung
}

// Loaded takes the time from one bucket's opening to the next one's.
func (s *Sizer) Loaded(size schema.BucketSize, rows int, took time.Duration) {
	if size != s.Size() || rows == 0 {
		return
	}
	if s.buckets++; s.buckets <= s.search.Lag {
		return
	}
	s.trial.blend(cost{took.Seconds(), float64(rows)}, 1)
	tried := s.costs[s.trying]
	unjudged := !s.search.Load && tried.deliver.rows == 0
	if s.buckets < s.search.Lag+trialBuckets || s.trial.seconds < trialTime.Seconds() || unjudged {
		return
	}
	tried.load.blend(s.trial, memory)
	was := s.trying
	s.step()
	if s.trial, s.buckets = (cost{}), 0; s.trying == was {
		s.buckets = s.search.Lag
	}
}

// Delivered takes the time that all deliverers together spent on a bucket. It may come long after the load.
func (s *Sizer) Delivered(size schema.BucketSize, rows int, took time.Duration) {
	const keep = 0.95
	for rung, c := range s.costs {
		if s.sizeAt(rung) == size {
			c.deliver.blend(cost{took.Seconds(), float64(rows)}, keep)
		}
	}
}

// step judges the trial that has ended, and picks the next.
func (s *Sizer) step() {
	larger := s.trying > s.best
	switch gain := s.gain(); {
	case s.trying == s.best:
		s.rest--
	case larger && gain <= gainToGrow, gain <= -lossToShrink:
		s.turn()
	case larger && gain < clearGain && !s.doubted:
		s.doubted, s.rest = true, 1
	default:
		s.best, s.failures, s.rested, s.doubted = s.trying, 0, 0, false
	}
	for s.rest <= 0 && !s.allowed(s.best+s.direction) {
		s.turn()
	}
	if s.trying = s.best; s.rest <= 0 {
		s.trying += s.direction
	}
	if s.costs[s.trying] == nil {
		s.costs[s.trying] = new(costs)
	}
}

func (s *Sizer) turn() {
	s.direction, s.doubted = -s.direction, false
	if s.failures++; s.failures == 2 {
		s.rested = min(max(minRest, 2*s.rested), maxRest)
		s.failures, s.rest = 0, s.rested
	} else if s.direction > 0 && s.sizeAt(s.best) > usualSize {
		s.rest = minRest
	}
}

func (s *Sizer) allowed(rung int) bool {
	return minAutoSize <= s.sizeAt(rung) && s.sizeAt(rung) <= maxAutoSize
}

// gain is the share of the best size's cost that the size on trial saves, by what is known of both: deliveries may be far behind.
func (s *Sizer) gain() float64 {
	tried, best := s.costs[s.trying], s.costs[s.best]
	var triedCost, bestCost float64
	if s.search.Load {
		triedCost, bestCost = tried.load.perRow(), best.load.perRow()
	}
	if s.search.Deliver && tried.deliver.rows > 0 && best.deliver.rows > 0 {
		triedCost, bestCost = triedCost+tried.deliver.perRow(), bestCost+best.deliver.perRow()
	}
	return 1 - triedCost/bestCost
}
