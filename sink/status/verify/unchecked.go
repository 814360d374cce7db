package verify

import (
	"context"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/control/bucketlog"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/load/sums"
	"github.com/bucketgate/bucketgate/sink/status"
	"github.com/bucketgate/bucketgate/sink/target"
	"github.com/bucketgate/bucketgate/sink/target/kinds"
)

// unchecked describes the parts of a feed that cannot be verified.
func unchecked(ctx context.Context, f *control.Feed, summary status.Summary, during Period) ([]string, error) {
	var prunedUntil time.Time
	err := f.Store.Read.One(ctx, "SELECT pruned_latest_record FROM ctrl_feed WHERE feed = ?", sqldb.Args{f.Name}, &prunedUntil)
	if err != nil {
		return nil, err
	}
	var counted, summed, unread []string
	unchecked := []string{}
	for _, d := range kinds.Bind(f) {
		partial, isPartial := d.Target.(target.PartialVerifier)
		_, hasBuckets := d.Target.(target.Summer)
		switch _, verifiable := d.Target.(target.Verifier); {
		case !during.IsZero() && !hasBuckets && !isPartial:
			unread = append(unread, d.Name)
		case isPartial:
			unchecked = append(unchecked, partial.Unverified())
		case !verifiable:
			unread = append(unread, d.Name)
		case !d.VerifiesValues && len(sums.Decimals(d)) > 0:
			summed = append(summed, d.Name)
		case !d.VerifiesValues:
			counted = append(counted, d.Name)
		}
	}
	if len(counted) > 0 {
		unchecked = append(unchecked, "the values in the rows of "+strings.Join(counted, ", "))
	}
	if len(summed) > 0 {
		unchecked = append(unchecked, "the values in the rows of "+strings.Join(summed, ", ")+", other than decimals")
	}
	if !during.IsZero() {
		unchecked = append(unchecked, "the rows of other days")
	}
	if !prunedUntil.IsZero() && !prunedUntil.Before(during.From) {
		unchecked = append(unchecked, "the sums of buckets that the log no longer has, with records up to "+
			prunedUntil.Format(time.RFC3339))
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
