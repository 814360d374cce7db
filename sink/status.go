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
	// SetBucketSize is what `set` has stored: zero for nothing, and -1 for auto.
	SetBucketSize int64     `json:"-"`
	CommittedAt   time.Time `json:"last_commit_at,omitzero"`
	// Buckets counts those that are not deleted.
	Buckets    map[BucketStatus]int64 `json:"buckets"`
	Held       []Bucket               `json:"held_buckets"`
	Deliverers []DelivererStatus      `json:"deliverers"`
	Gateways   []Gateway              `json:"gateways"`
	Gaps       []Gap                  `json:"gaps"`
	Unread     []Unread               `json:"unread_fields"`
}

// DelivererStatus is a deliverer's progress and backlog.
type DelivererStatus struct {
	Name        string    `json:"name"`
	Kind        string    `json:"kind"`
	Priority    int64     `json:"priority"`
	Rows        int64     `json:"rows"`
	Waiting     int64     `json:"waiting_buckets"`
	Failed      int64     `json:"failed_buckets"`
	WaitingFrom time.Time `json:"waiting_since,omitzero"`    // when its oldest untried bucket was loaded
	DeliveredAt time.Time `json:"last_delivery_at,omitzero"` // of the newest bucket that it has
	// FailedBucket is the oldest that fails, with its Attempts and LastError.
	FailedBucket int64  `json:"failed_bucket,omitempty"`
	Attempts     int64  `json:"attempts,omitempty"`
	LastError    string `json:"last_error,omitempty"`
}

// Gap is messages that a queue dropped before any gateway had read them.
type Gap struct {
	Scope   string    `json:"scope"`
	First   int64     `json:"first"`
	Last    int64     `json:"last"`
	FoundAt time.Time `json:"found_at"`

	born int64
}

func (g Gap) String() string {
	return fmt.Sprintf("gap: messages %d-%d of %s left the queue before they were read", g.First, g.Last, g.Scope)
}

// GapsShown is how many gaps a report names. What one gateway among several has missed can be thousands of them.
const GapsShown = 10

// DescribeGaps gives a line for each of the first gaps, and one for the rest.
func (s FeedStatus) DescribeGaps() (lines []string) {
	var messages int64
	for i, gap := range s.Gaps {
		if messages += gap.Last - gap.First + 1; i < GapsShown {
			lines = append(lines, gap.String())
		}
	}
	if more := len(s.Gaps) - len(lines); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more gaps, %d messages in all; `bucketgate status --json` lists them", more, messages))
	}
	return lines
}

// Feeds names the feeds that any gateway has run on this database.
func (s *Store) Feeds(ctx context.Context) ([]string, error) {
	return column[string](ctx, s.read, "SELECT feed FROM ctrl_feed ORDER BY feed")
}

// Status reads a feed's state. Its cost does not grow with the bucket log.
func (s *Store) Status(ctx context.Context, feed string) (FeedStatus, error) {
	status := FeedStatus{Feed: feed, Buckets: map[BucketStatus]int64{Loading: 0, Loaded: 0, Delivering: 0, Delivered: 0}}
	err := s.read.one(ctx, "SELECT "+tallyColumns+", feed_version, bucket_size, committed_at FROM ctrl_feed WHERE feed = ?", args{feed},
		append(tallyFields(&status.Ledger), &status.Version, &status.SetBucketSize, &status.CommittedAt)...)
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
		status.Held, err = readBuckets(ctx, s.read, "feed = ? AND "+isFinished+" AND problem IS NOT NULL ORDER BY bucket_id", feed)
	}
	if err == nil {
		status.Deliverers, err = s.delivererStatus(ctx, feed)
	}
	if err == nil {
		status.Gateways, err = s.gateways(ctx, s.read, feed)
	}
	if err == nil {
		status.Gaps, err = s.gaps(ctx, feed)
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
	return collect(ctx, s.read, `SELECT d.name, d.kind, d.priority, d.row_count, d.waiting, d.failed, b.ended_at, n.ended_at, f.bucket_id, f.attempts, f.last_error
		FROM (SELECT deliverer_id, name, kind, priority, row_count,
				(SELECT COUNT(*)`+its+`'waiting') AS waiting, (SELECT MIN(x.bucket_id)`+its+`'waiting') AS first_waiting,
				(SELECT COUNT(*)`+its+`'failed') AS failed, (SELECT MIN(x.bucket_id)`+its+`'failed') AS first_failed,
				(SELECT MAX(x.bucket_id)`+its+`'done') AS last_done
			FROM ctrl_deliverer d WHERE feed = ? AND status = 'active') d
		LEFT JOIN ctrl_bucket b ON b.bucket_id = d.first_waiting
		LEFT JOIN ctrl_bucket_deliverer n ON n.bucket_id = d.last_done AND n.deliverer_id = d.deliverer_id
		LEFT JOIN ctrl_bucket_deliverer f ON f.bucket_id = d.first_failed AND f.deliverer_id = d.deliverer_id
		ORDER BY d.priority, d.deliverer_id`, args{feed}, func(d *DelivererStatus) []any {
		return []any{&d.Name, &d.Kind, &d.Priority, &d.Rows, &d.Waiting, &d.Failed, &d.WaitingFrom, &d.DeliveredAt, &d.FailedBucket, &d.Attempts, &d.LastError}
	})
}

// gaps leaves out messages that some gateway turned out to hold, and has committed since.
func (s *Store) gaps(ctx context.Context, feed string) ([]Gap, error) {
	recorded, err := collect(ctx, s.read, "SELECT scope, born, first_seq, last_seq, found_at FROM ctrl_gap WHERE feed = ? ORDER BY scope, born, first_seq",
		args{feed}, func(g *Gap) []any { return []any{&g.Scope, &g.born, &g.First, &g.Last, &g.FoundAt} })
	if err != nil {
		return nil, err
	}
	var committed bucketer.Receipts
	gaps := []Gap{}
	for i, gap := range recorded {
		if i == 0 || gap.Scope != recorded[i-1].Scope {
			var data []byte
			if err := s.read.one(ctx, "SELECT "+s.dialect.Long("receipts")+" FROM ctrl_receipt WHERE feed = ? AND scope = ?", args{feed, gap.Scope}, &data); err != nil {
				return nil, err
			}
			if err := committed.DecodeScope(gap.Scope, data); err != nil {
				return nil, err
			}
		}
		if gap.born != committed.Born(gap.Scope) { // its numbers now stand for other messages
			gaps = append(gaps, gap)
			continue
		}
		for _, span := range committed.Missing(gap.Scope, bucketer.Span{First: uint64(gap.First), Last: uint64(gap.Last)}) {
			gap.First, gap.Last = int64(span.First), int64(span.Last)
			gaps = append(gaps, gap)
		}
	}
	return gaps, nil
}
