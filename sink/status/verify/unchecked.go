package verify

import (
	"context"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/control/bucketlog"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/status"
	"github.com/bucketgate/bucketgate/sink/target/kinds"
)

// Unchecked names what Verify cannot vouch for in a feed of this status.
func Unchecked(ctx context.Context, s *sqldb.Store, status status.Summary) ([]string, error) {
	f, err := control.ReadFeed(ctx, s, s.Read, status.Feed)
	if err != nil {
		return nil, err
	}
	var counted, unread []string
	for _, d := range kinds.Bind(f) {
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
	if waiting := status.Buckets[bucketlog.Loaded] + status.Buckets[bucketlog.Delivering]; waiting > 0 {
		unchecked = append(unchecked, "the delivery of "+english.Plural(int(waiting), "bucket", "")+" that some deliverer lacks")
	}
	if !status.MissedAt.IsZero() {
		unchecked = append(unchecked, status.DescribeMiss())
	}
	return unchecked, nil
}
