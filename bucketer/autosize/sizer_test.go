package autosize_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/bucketgate/bucketgate/bucketer/autosize"
	"github.com/bucketgate/bucketgate/schema"
)

type curve interface{ of(rows int) time.Duration }

// smooth models a bucket's cost: a fixed time, a time per row, and a term that grows as the bucket outgrows the caches.
type smooth struct {
	fixed   time.Duration
	row     time.Duration
	crowded float64 // the size at which a row costs twice as much
}

func (c smooth) of(rows int) time.Duration {
	return c.fixed + time.Duration(float64(c.row)*float64(rows)*(1+float64(rows)/c.crowded))
}

// cliff is a cost that jumps by half at some size, as when a sort spills to disk. None of the sizer's shapes does that.
type cliff struct {
	smooth
	at int
}

func (c cliff) of(rows int) time.Duration {
	if rows > c.at {
		return c.smooth.of(rows) * 3 / 2
	}
	return c.smooth.of(rows)
}

type machine struct {
	load, deliver curve
	maxRows       int // what the byte limit allows
}

var machines = map[string]machine{
	"commits are cheap":       {smooth{time.Millisecond, 5 * time.Microsecond, 1e5}, smooth{2 * time.Millisecond, 4 * time.Microsecond, 1e5}, 1e6},
	"an ordinary server":      {smooth{6 * time.Millisecond, 5 * time.Microsecond, 1e6}, smooth{15 * time.Millisecond, 4 * time.Microsecond, 4e5}, 1e6},
	"partitions are dear":     {smooth{400 * time.Millisecond, 20 * time.Microsecond, 5e6}, smooth{300 * time.Millisecond, 10 * time.Microsecond, 5e6}, 1e6},
	"the two pull apart":      {smooth{200 * time.Millisecond, 2 * time.Microsecond, 1e7}, smooth{time.Millisecond, 5 * time.Microsecond, 2e4}, 1e6},
	"a sort spills":           {smooth{6 * time.Millisecond, 5 * time.Microsecond, 1e7}, cliff{smooth{15 * time.Millisecond, 8 * time.Microsecond, 1e7}, 60_000}, 1e6},
	"the byte limit is early": {smooth{20 * time.Millisecond, 5 * time.Microsecond, 1e6}, smooth{20 * time.Millisecond, 5 * time.Microsecond, 1e6}, 8000},
}

func (m machine) cost(search autosize.Search, size int) (rows int, took time.Duration) {
	rows = min(size, m.maxRows)
	if search.Load {
		took += m.load.of(rows)
	}
	if search.Deliver {
		took += m.deliver.of(rows)
	}
	return rows, took
}

func (m machine) bestRate(search autosize.Search) (best float64) {
	for size := 100.0; size <= 1e6; size *= 1.05 {
		rows, took := m.cost(search, int(size))
		best = max(best, float64(rows)/took.Seconds())
	}
	return best
}

type until func(buckets, rows int) bool

func afterBuckets(n int) until { return func(buckets, _ int) bool { return buckets >= n } }
func afterRows(n int) until    { return func(_, rows int) bool { return rows >= n } }

// run feeds a sizer noisy timings, with deliveries a few buckets behind, and returns the true rate of its choices.
func (m machine) run(sizer *autosize.Sizer, search autosize.Search, random *rand.Rand, done until) float64 {
	var spell float64 // a slowly drifting speed, so that the machine is slow or fast for several buckets in a row
	noisy := func(d time.Duration) time.Duration {
		spell = 0.9*spell + 0.04*random.NormFloat64()
		return time.Duration(float64(d) * math.Exp(spell+0.1*random.NormFloat64()))
	}
	var waiting []schema.BucketSize
	var rows int
	var took time.Duration
	for buckets := 0; !done(buckets, rows); buckets++ {
		size := sizer.Size()
		bucketRows, bucketTook := m.cost(search, int(size))
		rows, took = rows+bucketRows, took+bucketTook
		sizer.Loaded(size, bucketRows, noisy(m.load.of(bucketRows)))
		if waiting = append(waiting, size); len(waiting) > 3 {
			delivered := min(int(waiting[0]), m.maxRows)
			sizer.Delivered(waiting[0], delivered, noisy(m.deliver.of(delivered)))
			waiting = waiting[1:]
		}
	}
	return float64(rows) / took.Seconds()
}

func TestSizerComesWithinATenthOfTheBestFixedSizeAndStays(t *testing.T) {
	goals := map[string]autosize.Search{"both": {Load: true, Deliver: true}, "load": {Load: true}, "deliver": {Deliver: true}}
	for name, m := range machines {
		for goal, search := range goals {
			for _, search.Start = range []schema.BucketSize{500, 200_000} {
				search.Lag = 2
				t.Run(fmt.Sprintf("%s/%s/from %d", name, goal, search.Start), func(t *testing.T) {
					for seed := range uint64(5) {
						random, sizer := rand.New(rand.NewPCG(seed, 2)), autosize.New(search) //nolint:gosec // seeded, so that a failure can be rerun
						m.run(sizer, search, random, afterBuckets(600))
						for stretch := range 3 {
							if share := m.run(sizer, search, random, afterBuckets(1000)) / m.bestRate(search); share < 0.9 {
								t.Fatalf("seed %d, stretch %d: %.0f%% of the best rate, at size %d", seed, stretch, 100*share, sizer.Size())
							}
						}
					}
				})
			}
		}
	}
}

func TestSizerMostlySettlesWithinOneBacklog(t *testing.T) {
	const seeds, rows = 100, 1_500_000
	m := machine{smooth{12 * time.Millisecond, 7 * time.Microsecond, 3e6}, smooth{25 * time.Millisecond, 5 * time.Microsecond, 1e6}, 370_000}
	for _, start := range []schema.BucketSize{500, 200_000} {
		search, settled := autosize.Search{Start: start, Load: true, Deliver: true, Lag: 2}, 0
		for seed := range uint64(seeds) {
			random, sizer := rand.New(rand.NewPCG(seed, 2)), autosize.New(search) //nolint:gosec // seeded, so that a failure can be rerun
			m.run(sizer, search, random, afterRows(rows))
			if m.run(sizer, search, random, afterRows(rows)) >= 0.9*m.bestRate(search) {
				settled++
			}
		}
		if settled < seeds*9/10 {
			t.Errorf("from %d, only %d of %d searches came within a tenth of the best rate", start, settled, seeds)
		}
	}
}

func TestSizerFollowsAMachineThatChanges(t *testing.T) {
	search := autosize.Search{Start: 20_000, Load: true, Deliver: true, Lag: 2}
	random, sizer := rand.New(rand.NewPCG(1, 2)), autosize.New(search) //nolint:gosec // seeded, so that a failure can be rerun
	machines["commits are cheap"].run(sizer, search, random, afterBuckets(2000))
	m := machines["partitions are dear"]
	m.run(sizer, search, random, afterBuckets(2000))
	if share := m.run(sizer, search, random, afterBuckets(1000)) / m.bestRate(search); share < 0.9 {
		t.Fatalf("%.0f%% of the best rate, at size %d", 100*share, sizer.Size())
	}
}

func TestSizerStaysPutWithoutABacklog(t *testing.T) {
	sizer := autosize.New(autosize.Search{Start: 5000, Load: true, Deliver: true})
	for range 1000 {
		sizer.Delivered(5000, 3, time.Second)
		sizer.Loaded(5000, 0, time.Hour)
	}
	if sizer.Size() != 5000 {
		t.Fatalf("the size drifted to %d", sizer.Size())
	}
}
