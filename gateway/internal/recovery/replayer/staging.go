package replayer

import (
	"context"
	"slices"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/target/kinds"
)

// bucketsAtOnce is how many of a feed's buckets are staged before they are delivered and dropped. It bounds staging.
const bucketsAtOnce = 16

// Loops run a feed's loops until they have nothing left to do.
type Loops struct {
	// Deliver returns once a feed's staged buckets are delivered.
	Deliver func(context.Context, *control.Feed) error
	// Drain delivers the buckets, drops them, and does the upkeep of the feed's facts.
	Drain func(context.Context, *control.Feed) error
}

// staging counts the buckets that a replay has staged. Starting a feed's loops costs far more than staging a bucket, so
// it delays that for as long as the order between feeds allows.
type staging struct {
	loops       Loops
	undelivered map[*control.Feed]bool
	undropped   map[*control.Feed]int
}

func newStaging(loops Loops) *staging {
	return &staging{loops: loops, undelivered: map[*control.Feed]bool{}, undropped: map[*control.Feed]int{}}
}

// add counts a bucket that was staged.
func (s *staging) add(feed *control.Feed) {
	s.undelivered[feed] = true
	s.undropped[feed]++
}

// makeRoomFor delivers whatever must be in the warehouse before another bucket of a feed is staged.
func (s *staging) makeRoomFor(ctx context.Context, next *control.Feed) error {
	for feed := range s.undelivered {
		if feed == next || !affects(feed.Feed, next.Feed) && !affects(next.Feed, feed.Feed) {
			continue
		}
		if err := s.loops.Deliver(ctx, feed); err != nil {
			return err
		}
		delete(s.undelivered, feed)
	}
	if s.undropped[next] < bucketsAtOnce {
		return nil
	}
	delete(s.undelivered, next)
	delete(s.undropped, next)
	return s.loops.Drain(ctx, next)
}

// affects reports whether delivering a bucket of one feed can change what another feed's deliveries write.
func affects(feed, other *schema.Feed) bool {
	for _, d := range feed.Deliverers {
		if kinds.Of(d.Kind).UserSQL { // the user's SQL may read and write any table
			return true
		}
		for _, dimension := range d.Described() {
			if usesDimension(other, dimension.Name) {
				return true
			}
		}
	}
	return false
}

func usesDimension(feed *schema.Feed, name string) bool {
	named := func(d schema.Dimension) bool { return d.Name == name }
	return slices.ContainsFunc(feed.Deliverers, func(d schema.Deliverer) bool {
		return slices.ContainsFunc(d.Dimensions(), named)
	})
}
