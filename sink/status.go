package sink

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
)

// FeedStatus is what the control tables say of a feed.
type FeedStatus struct {
	Feed    string         `json:"feed"`
	Version int64          `json:"feed_version"`
	Ledger  bucketer.Tally `json:"ledger"`
	// Withdrawn is what replays have taken out of the ledger, which has each message once. The sum of the two never falls.
	Withdrawn bucketer.Tally `json:"withdrawn"`
	// SetBucketSize is what `set` has stored: zero for nothing, and -1 for auto.
	SetBucketSize int64     `json:"-"`
	CommittedAt   time.Time `json:"last_commit_at,omitzero"`
	// Buckets counts those that are not deleted.
	Buckets    map[BucketStatus]int64 `json:"buckets"`
	Kept       []Bucket               `json:"kept_buckets"`
	Deliverers []DelivererStatus      `json:"deliverers"`
	Gateways   []Gateway              `json:"gateways"`
	Gaps       []Gap                  `json:"gaps"`
	// MissedAt is when a captured table was found to have missed changes, until that loss is accepted.
	MissedAt time.Time `json:"changes_missed_at,omitzero"`
	// BehindSince is when the archive was found to have buckets that the warehouse lacks, until a replay has loaded them.
	BehindSince time.Time `json:"behind_archive_since,omitzero"`
	Unread      []Unread  `json:"unread_fields"`
	Flow        Flow      `json:"flow"`
}

// DelivererStatus is a deliverer's progress and backlog.
type DelivererStatus struct {
	Name        string    `json:"name"`
	Kind        string    `json:"kind"`
	Priority    int64     `json:"priority"`
	Rows        int64     `json:"rows"`
	Retracted   int64     `json:"retracted_rows"` // not among Rows
	Waiting     int64     `json:"waiting_buckets"`
	Failed      int64     `json:"failed_buckets"`
	WaitingFrom time.Time `json:"waiting_since,omitzero"`    // when its oldest untried bucket was loaded
	DeliveredAt time.Time `json:"last_delivery_at,omitzero"` // of the newest bucket that it has
	DueAt       time.Time `json:"due_at,omitzero"`           // until when a realtime stage's interval holds that untried bucket back
	// FailedBucket is the oldest that fails, with its Attempts and LastError.
	FailedBucket int64  `json:"failed_bucket_id,omitempty"`
	Attempts     int64  `json:"attempts,omitempty"`
	LastError    string `json:"last_error,omitempty"`
}

// Feeds names the feeds that any gateway has run on this database.
func (s *Store) Feeds(ctx context.Context) ([]string, error) {
	return column[string](ctx, s.read, "SELECT feed FROM ctrl_feed ORDER BY feed")
}

// Status reads a feed's state. Its cost does not grow with the bucket log.
func (s *Store) Status(ctx context.Context, feed string) (FeedStatus, error) {
	status := FeedStatus{Feed: feed, Buckets: map[BucketStatus]int64{Loading: 0, Loaded: 0, Delivering: 0, Delivered: 0}}
	err := s.read.one(ctx, "SELECT "+tallyColumns+", "+withdrawnColumns+", feed_version, bucket_size, committed_at, behind_since FROM ctrl_feed WHERE feed = ?", args{feed},
		append(append(tallyFields(&status.Ledger), tallyFields(&status.Withdrawn)...), &status.Version, &status.SetBucketSize, &status.CommittedAt, &status.BehindSince)...)
	if errors.Is(err, errNoRow) {
		return status, fmt.Errorf("%s: %w", feed, ErrUnknownFeed)
	}
	if err == nil {
		var state BucketStatus
		var count int64
		err = s.read.each(ctx, `SELECT status, COUNT(*) FROM ctrl_bucket WHERE feed = ?
			AND status IN ('created', 'loading', 'loaded', 'delivering', 'delivered', 'abandoned', 'detached') GROUP BY status`, args{feed}, []any{&state, &count}, func() error { status.Buckets[state] = count; return nil })
	}
	if err == nil {
		status.Kept, err = readBuckets(ctx, s.read, "feed = ? AND "+isFinished+" AND problem IS NOT NULL ORDER BY bucket_id", feed)
	}
	if err == nil {
		status.Deliverers, err = s.delivererStatus(ctx, feed)
	}
	if err == nil {
		err = s.notePaces(ctx, &status)
	}
	if err == nil {
		status.Gateways, err = s.gateways(ctx, s.read, feed)
	}
	if err == nil {
		status.Flow, err = s.flow(ctx, feed, status.Gateways)
	}
	if err == nil {
		status.Gaps, err = readGaps(ctx, s.read, "feed = ?", feed)
	}
	if err == nil {
		status.MissedAt, err = s.missedAt(ctx, feed)
	}
	if err == nil {
		status.Unread, err = s.unread(ctx, feed, status.Version)
	}
	if err != nil {
		return status, fmt.Errorf("read the status of feed %s: %w", feed, err)
	}
	return status, nil
}

func (s *Store) delivererStatus(ctx context.Context, feed string) ([]DelivererStatus, error) {
	const its = " FROM ctrl_bucket_deliverer x WHERE x.deliverer_id = d.deliverer_id AND x.status = "
	return collect(ctx, s.read, `SELECT d.name, d.kind, d.priority, d.row_count, d.retracted_count, d.waiting, d.failed, COALESCE(b.replayed_at, b.ended_at), n.ended_at, f.bucket_id, f.attempts, f.last_error
		FROM (SELECT deliverer_id, name, kind, priority, row_count, retracted_count,
				(SELECT COUNT(*)`+its+`'waiting') AS waiting, (SELECT MIN(x.bucket_id)`+its+`'waiting') AS first_waiting,
				(SELECT COUNT(*)`+its+`'failed') AS failed, (SELECT MIN(x.bucket_id)`+its+`'failed') AS first_failed,
				(SELECT MAX(x.bucket_id)`+its+`'done') AS last_done
			FROM ctrl_deliverer d WHERE feed = ? AND status = 'active') d
		LEFT JOIN ctrl_bucket b ON b.bucket_id = d.first_waiting
		LEFT JOIN ctrl_bucket_deliverer n ON n.bucket_id = d.last_done AND n.deliverer_id = d.deliverer_id
		LEFT JOIN ctrl_bucket_deliverer f ON f.bucket_id = d.first_failed AND f.deliverer_id = d.deliverer_id
		ORDER BY d.priority, d.deliverer_id`, args{feed}, func(d *DelivererStatus) []any {
		return []any{&d.Name, &d.Kind, &d.Priority, &d.Rows, &d.Retracted, &d.Waiting, &d.Failed, &d.WaitingFrom, &d.DeliveredAt, &d.FailedBucket, &d.Attempts, &d.LastError}
	})
}
