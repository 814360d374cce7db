package sink

import (
	"context"
	"strings"

	"github.com/dustin/go-humanize/english"
)

// Unchecked names what Verify cannot vouch for in a feed of this status.
func (s *Store) Unchecked(ctx context.Context, status FeedStatus) ([]string, error) {
	f, err := s.readFeed(ctx, s.read, status.Feed)
	if err != nil {
		return nil, err
	}
	var counted, unread []string
	for _, d := range f.deliverers {
		switch {
		case d.Fact != nil || d.Dimension != nil || d.Realtime != nil:
			counted = append(counted, d.Name)
		case d.Aggregate == nil:
			unread = append(unread, d.Name)
		}
	}
	unchecked := []string{}
	if len(counted) > 0 {
		unchecked = append(unchecked, "the values in the rows of "+strings.Join(counted, ", "))
	}
	if len(unread) > 0 {
		unchecked = append(unchecked, "what became of the rows given to "+strings.Join(unread, ", "))
	}
	if waiting := status.Buckets[Loaded] + status.Buckets[Delivering]; waiting > 0 {
		unchecked = append(unchecked, "the delivery of "+english.Plural(int(waiting), "bucket", "")+" that some deliverer lacks")
	}
	if !status.MissedAt.IsZero() {
		unchecked = append(unchecked, status.describeMiss())
	}
	return unchecked, nil
}
