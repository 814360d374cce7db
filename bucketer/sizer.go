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
	// maxRest is how many trials the search stays at its best size before it looks around again.
	maxRest = 32
	// memory is the weight that earlier trials of a size keep beside each new one.
	memory = 0.7

	// Smaller buckets are fresher and take less memory, so a larger size must prove itself and a smaller need not.
	gainToGrow   = 0.02
	lossToShrink = 0.005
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
	failures     int // neighbours in a row that were no cheaper
	rest, rested int // trials to stay at the best size, and how many that was last time
	buckets      int // of this trial, the first Lag included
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
	return &Sizer{search: search, costs: map[int]*costs{0: {}}, direction: 1}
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
	switch {
	case s.trying == s.best:
		s.rest--
	case s.cheaper(s.trying, s.best):
		s.best, s.failures, s.rested = s.trying, 0, 0
	default:
		s.turn()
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
	s.direction = -s.direction
	if s.failures++; s.failures == 2 {
		s.rested = min(max(4, 2*s.rested), maxRest)
		s.failures, s.rest = 0, s.rested
	}
}

func (s *Sizer) allowed(rung int) bool {
	return minAutoSize <= s.sizeAt(rung) && s.sizeAt(rung) <= maxAutoSize
}

// cheaper compares two rungs by what is known of both: deliveries may be far behind.
func (s *Sizer) cheaper(rung, than int) bool {
	a, b := s.costs[rung], s.costs[than]
	var costA, costB float64
	if s.search.Load {
		costA, costB = a.load.perRow(), b.load.perRow()
	}
	if s.search.Deliver && a.deliver.rows > 0 && b.deliver.rows > 0 {
		costA, costB = costA+a.deliver.perRow(), costB+b.deliver.perRow()
	}
	if rung > than {
		return costA < costB*(1-gainToGrow)
	}
	return costA < costB*(1+lossToShrink)
}
