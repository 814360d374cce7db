package verify

import (
	"context"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/control/bucketlog"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/status"
	"github.com/bucketgate/bucketgate/sink/target"
	"github.com/bucketgate/bucketgate/sink/target/kinds"
)

// Unchecked describes the parts of a feed that [Feed] cannot verify.
func Unchecked(ctx context.Context, s *sqldb.Store, summary status.Summary) ([]string, error) {
	f, err := control.ReadFeed(ctx, s, s.Read, summary.Feed)
	if err != nil {
		return nil, err
	}
	var counted, unread []string
	unchecked := []string{}
	for _, d := range kinds.Bind(f) {
		partial, isPartial := d.Target.(target.PartialVerifier)
		switch _, verifiable := d.Target.(target.Verifier); {
		case isPartial:
			unchecked = append(unchecked, partial.Unverified())
		case !verifiable:
			unread = append(unread, d.Name)
		case !d.VerifiesValues:
			counted = append(counted, d.Name)
		}
	}
	if len(counted) > 0 {
		unchecked = append(unchecked, "the values in the rows of "+strings.Join(counted, ", "))
	}
	if len(unread) > 0 {
		unchecked = append(unchecked, "what became of the rows given to "+strings.Join(unread, ", "))
	}
	if waiting := summary.Buckets[bucketlog.Loaded] + summary.Buckets[bucketlog.Delivering]; waiting > 0 {
		buckets := english.Plural(int(waiting), "bucket", "")
		unchecked = append(unchecked, "the delivery of "+buckets+" that some deliverer lacks")
	}
	if !summary.MissedAt.IsZero() {
		unchecked = append(unchecked, summary.DescribeMiss())
	}
	return unchecked, nil
}
