package replayer

import (
	"context"
	"slices"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink"
)

// bucketsAtOnce is how many of a feed's buckets are staged before they are delivered. It bounds staging.
const bucketsAtOnce = 16

// staging counts the buckets that a replay has staged and not yet delivered. Starting a delivery costs far more than
// a bucket does, so it waits as long as the order between feeds allows.
type staging struct {
	deliver func(context.Context, *sink.Feed) error
	buckets map[*sink.Feed]int
}

// makeRoomFor delivers whatever must be in the warehouse before another bucket of a feed is staged.
func (s *staging) makeRoomFor(ctx context.Context, next *sink.Feed) error {
	for feed, count := range s.buckets {
		due := count == bucketsAtOnce
		if feed != next {
			due = affects(feed.Feed, next.Feed) || affects(next.Feed, feed.Feed)
		}
		if !due {
			continue
		}
		if err := s.deliver(ctx, feed); err != nil {
			return err
		}
		delete(s.buckets, feed)
	}
	return nil
}

// affects reports whether delivering a bucket of one feed can change what another feed's deliveries write.
func affects(feed, other *schema.Feed) bool {
	for _, d := range feed.Deliverers {
		if d.Script != nil { // the user's SQL may read and write any table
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
		return d.Dimension != nil && named(*d.Dimension) || d.Fact != nil && slices.ContainsFunc(d.Fact.Dimensions, named)
	})
}
