package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// Verification is a feed's ledger, held against its tables.
type Verification struct {
	Feed       string         `json:"feed"`
	Ledger     bucketer.Tally `json:"ledger"`
	Mismatches []string       `json:"mismatches"`
}

// Verify holds a feed's ledger against its buckets, rejects, staging, facts and aggregates. It changes nothing,
// and may run beside gateways: each comparison is one statement, or is confirmed by a second look.
func (s *Store) Verify(ctx context.Context, feed string) (Verification, error) {
	f, err := s.readFeed(ctx, s.read, feed)
	if err != nil {
		return Verification{}, err
	}
	status, err := s.Status(ctx, feed)
	if err != nil {
		return Verification{}, err
	}
	v := Verification{Feed: feed, Ledger: status.Ledger, Mismatches: []string{}}
	if !v.Ledger.Balances() {
		v.Mismatches = append(v.Mismatches, fmt.Sprintf("the totals in ctrl_feed do not balance: %+v", v.Ledger))
	}
	v.Mismatches = append(v.Mismatches, status.DescribeGaps()...)
	checks := []func(context.Context, sqlRunner) ([]string, error){f.verifyCaughtUp, f.verifyLedger, f.verifyAssignments, f.verifyStaging, f.verifyPartitions}
	for _, d := range f.deliverers {
		checks = append(checks, func(ctx context.Context, r sqlRunner) ([]string, error) { return d.target.verify(ctx, r, d.id) })
	}
	for _, check := range checks {
		mismatches, err := check(ctx, s.read.bulk())
		if err != nil {
			return v, fmt.Errorf("verify feed %s: %w", feed, err)
		}
		v.Mismatches = append(v.Mismatches, mismatches...)
	}
	return v, nil
}

// ledgerChecks each yield three numbers for every mismatch. Their one marker is the feed.
var ledgerChecks = []struct{ query, mismatch string }{
	{
		`SELECT bucket_id, message_count, loaded_count + reject_count + filtered_count + repeated_count + shed_count FROM ctrl_bucket
		WHERE feed = ? AND message_count <> loaded_count + reject_count + filtered_count + repeated_count + shed_count`,
		"bucket %d has %d messages, but accounts for %d",
	},
	{
		`SELECT * FROM (SELECT bucket_id, reject_count, (SELECT COUNT(*) FROM ctrl_reject r WHERE r.bucket_id = b.bucket_id) AS found
		FROM ctrl_bucket b WHERE feed = ?) c WHERE reject_count <> found`,
		"bucket %d has %d rejects, but ctrl_reject holds %d",
	},
	{
		`SELECT * FROM (SELECT message_count, pruned_message_count,
			(SELECT COALESCE(SUM(b.message_count), 0) FROM ctrl_bucket b WHERE b.feed = f.feed) AS found
		FROM ctrl_feed f WHERE feed = ?) c WHERE message_count <> pruned_message_count + found`,
		"the feed has taken %d messages, %d of them before the log begins, but its buckets hold %d",
	},
	{
		`SELECT b.bucket_id, d.deliverer_id, d.attempts FROM ctrl_bucket b JOIN ctrl_bucket_deliverer d ON d.bucket_id = b.bucket_id
		WHERE b.feed = ? AND b.status IN ('delivered', 'detached', 'deleted') AND d.status <> 'done'`,
		"bucket %d counts as delivered, but deliverer %d has not got it (%d attempts)",
	},
}

func (f *Feed) verifyLedger(ctx context.Context, r sqlRunner) (mismatches []string, err error) {
	for _, check := range ledgerChecks {
		var a, b, c int64
		err := r.each(ctx, check.query, args{f.Name}, []any{&a, &b, &c}, func() error {
			mismatches = append(mismatches, fmt.Sprintf(check.mismatch, a, b, c))
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return mismatches, nil
}

// verifyAssignments finds buckets that a deliverer is owed and was never given: those that are staged, and those loaded
// since it last joined the feed. A retracted bucket is owed to none, and a replayed one may have been for one alone.
func (f *Feed) verifyAssignments(ctx context.Context, r sqlRunner) (mismatches []string, err error) {
	joined, err := f.joinedAt(ctx, r)
	if err != nil {
		return nil, err
	}
	for _, d := range f.deliverers {
		var buckets, first int64
		// A later version may have removed the deliverer meanwhile.
		err := r.one(ctx, `SELECT COUNT(*), MIN(bucket_id) FROM ctrl_bucket b
			WHERE feed = ? AND (feed_version >= ? OR `+isStaged+`) AND retracted_at IS NULL AND replayed_at IS NULL
			AND NOT EXISTS (SELECT 1 FROM ctrl_bucket_deliverer x WHERE x.bucket_id = b.bucket_id AND x.deliverer_id = ?)
			AND EXISTS (SELECT 1 FROM ctrl_feed f WHERE f.feed = b.feed AND f.feed_version = ?)`,
			args{f.Name, cmp.Or(joined[d.Name], f.Version), d.id, f.Version}, &buckets, &first)
		if err != nil {
			return nil, err
		}
		if buckets > 0 {
			mismatches = append(mismatches, fmt.Sprintf("%s was never given %d buckets, of which the first is %d", d.Name, buckets, first))
		}
	}
	return mismatches, nil
}

// joinedAt returns, for each deliverer of the version before this one, the version since which it has been in every one.
func (f *Feed) joinedAt(ctx context.Context, r sqlRunner) (joined map[string]int64, err error) {
	var version int64
	var definition string
	query := "SELECT feed_version, " + r.dialect.Long("definition") + " FROM ctrl_feed_version WHERE feed = ? AND feed_version < ? ORDER BY feed_version"
	err = r.each(ctx, query, args{f.Name, f.Version}, []any{&version, &definition}, func() error {
		next := map[string]int64{}
		if feed, err := schema.ParseDefinition(unwrapDefinition(definition)); err == nil { // of one that a newer Bucketgate stored, nothing is known
			for _, d := range feed.Deliverers {
				next[d.Name] = cmp.Or(joined[d.Name], version)
			}
		}
		joined = next
		return nil
	})
	return joined, err
}

func (f *Feed) verifyStaging(ctx context.Context, r sqlRunner) (mismatches []string, err error) {
	buckets, err := readBuckets(ctx, r, "feed = ? AND "+isStaged+" ORDER BY bucket_id", f.Name)
	if err != nil {
		return nil, err
	}
	for _, b := range buckets {
		mismatch := f.checkPartition(ctx, r, b)
		if mismatch == nil {
			continue
		}
		if _, counted := errors.AsType[*partitionError](mismatch); !counted && !hasFault(mismatch, dialect.Refused) {
			return nil, mismatch
		}
		still, err := readBuckets(ctx, r, "bucket_id = ? AND "+isStaged, b.ID)
		if err != nil {
			return nil, err
		}
		if len(still) > 0 {
			mismatches = append(mismatches, fmt.Sprintf("bucket %d: %v", b.ID, mismatch))
		}
	}
	return mismatches, nil
}

// verifyPartitions finds partitions of staging that no bucket owns. Listing them twice rules out those just dropped.
func (f *Feed) verifyPartitions(ctx context.Context, r sqlRunner) (mismatches []string, err error) {
	before, err := partitionNames(ctx, r, f.staging.Name)
	if err != nil {
		return nil, err
	}
	ours, err := column[int64](ctx, r, "SELECT bucket_id FROM ctrl_bucket WHERE feed = ? AND NOT "+isDropped, f.Name)
	if err != nil {
		return nil, err
	}
	after, err := partitionNames(ctx, r, f.staging.Name)
	for _, name := range before {
		if id, ok := dialect.BucketOf(f.staging.Name, name); (!ok || !slices.Contains(ours, id)) && slices.Contains(after, name) {
			mismatches = append(mismatches, fmt.Sprintf("%s has the partition %s, which no bucket owns; its rows are neither delivered nor dropped", f.staging.Name, name))
		}
	}
	return mismatches, err
}
