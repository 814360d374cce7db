package sink

import (
	"context"
	"slices"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

var bucketTable = dialect.Table{Name: "ctrl_bucket", PrimaryKey: []string{"bucket_id"}, Indexes: [][]string{{"feed", "status", "bucket_id"}, {"feed", "ended_at"}}, Columns: slices.Concat(
	required(numberType, "bucket_id"), required(nameType, "feed"), required(wordType, "status"),
	optional(numberType, "feed_version, "+tallyColumns+", line_count, byte_count, bucket_size"), optional(wordType, "closed_by"),
	optional(timestampType, "earliest_record, latest_record, opened_at, started_at, ended_at, delivered_at, deleted_at, retracted_at, replayed_at"),
	optional(rateType, "sample_rate, rows_per_sec, delivery_rows_per_sec"), optional(noteType, "problem"),
)}

// BucketStatus is where a bucket is in its life.
type BucketStatus string

// The statuses, in order. Created, Abandoned and Detached occur only where partitions are made ahead and detached.
const (
	Created    BucketStatus = "created" // an empty partition
	Loading    BucketStatus = "loading"
	Loaded     BucketStatus = "loaded"
	Delivering BucketStatus = "delivering"
	Delivered  BucketStatus = "delivered"
	Abandoned  BucketStatus = "abandoned" // never loaded; the row goes when the partition does
	Detached   BucketStatus = "detached"  // delivered or abandoned, and about to be dropped
	Deleted    BucketStatus = "deleted"
	Retracted  BucketStatus = "retracted" // deleted, and taken back out of the warehouse
)

// Conditions on ctrl_bucket.
const (
	isCommitted   = "message_count IS NOT NULL"
	isFinished    = "status IN ('delivered', 'abandoned', 'detached')"
	isDropped     = "status IN ('deleted', 'retracted')"
	isStaged      = "status IN ('loaded', 'delivering', 'delivered')"
	isUndelivered = "status IN ('loaded', 'delivering')"
	isAwaited     = "EXISTS (SELECT 1 FROM ctrl_bucket_deliverer d WHERE d.bucket_id = ctrl_bucket.bucket_id AND d.status <> 'done')"
)

// Bucket is a row of the bucket log.
type Bucket struct {
	ID     int64        `json:"bucket_id"`
	Feed   string       `json:"feed"`
	Status BucketStatus `json:"status"`
	bucketer.Tally
	Lines       int64     `json:"-"`
	Size        int64     `json:"bucket_size"`
	ClosedBy    string    `json:"closed_by"`
	SampleRate  float64   `json:"sample_rate"`
	Earliest    time.Time `json:"earliest_record,omitzero"`
	Latest      time.Time `json:"latest_record,omitzero"`
	StartedAt   time.Time `json:"started_at,omitzero"`
	EndedAt     time.Time `json:"ended_at,omitzero"`
	DeliveredAt time.Time `json:"delivered_at,omitzero"`
	DeletedAt   time.Time `json:"-"`
	RetractedAt time.Time `json:"retracted_at,omitzero"`
	ReplayedAt  time.Time `json:"replayed_at,omitzero"`
	// LoadRate and DeliveryRate are rows a second. The second is over all deliverers' time together.
	LoadRate     float64 `json:"rows_per_sec"`
	DeliveryRate float64 `json:"delivery_rows_per_sec"`
	Problem      string  `json:"problem,omitempty"`
}

const bucketColumns = "bucket_id, feed, status, " + tallyColumns + `, line_count, bucket_size, closed_by, sample_rate,
	earliest_record, latest_record, started_at, ended_at, delivered_at, deleted_at, retracted_at, replayed_at, rows_per_sec, delivery_rows_per_sec, problem`

func (b *Bucket) fields() []any {
	fields := append([]any{&b.ID, &b.Feed, &b.Status}, tallyFields(&b.Tally)...)
	return append(fields, &b.Lines, &b.Size, &b.ClosedBy, &b.SampleRate,
		&b.Earliest, &b.Latest, &b.StartedAt, &b.EndedAt, &b.DeliveredAt, &b.DeletedAt, &b.RetractedAt, &b.ReplayedAt,
		&b.LoadRate, &b.DeliveryRate, &b.Problem)
}

func readBuckets(ctx context.Context, r sqlRunner, where string, values ...any) ([]Bucket, error) {
	return collect(ctx, r, "SELECT "+bucketColumns+" FROM ctrl_bucket WHERE "+where, values, (*Bucket).fields)
}

func stagedBuckets(ctx context.Context, r sqlRunner, feed string) ([]int64, error) {
	return column[int64](ctx, r, "SELECT bucket_id FROM ctrl_bucket WHERE feed = ? AND "+isStaged+" ORDER BY bucket_id", feed)
}

// assignBuckets hands the buckets that match to each of their feed's deliverers that does not have them yet.
func (tx *transaction) assignBuckets(ctx context.Context, where string, values ...any) error {
	return tx.exec(ctx, `INSERT INTO ctrl_bucket_deliverer (bucket_id, deliverer_id, status, attempts)
		SELECT b.bucket_id, d.deliverer_id, 'waiting', 0
		FROM (SELECT bucket_id, feed FROM ctrl_bucket WHERE retracted_at IS NULL AND `+where+`) b JOIN ctrl_deliverer d ON d.feed = b.feed AND d.status = 'active'
		WHERE NOT EXISTS (SELECT 1 FROM ctrl_bucket_deliverer x WHERE x.bucket_id = b.bucket_id AND x.deliverer_id = d.deliverer_id)`, values...)
}

// markDelivered moves on the buckets that match and that no deliverer awaits.
func (tx *transaction) markDelivered(ctx context.Context, now time.Time, where string, values ...any) error {
	return tx.exec(ctx, `UPDATE ctrl_bucket SET status = 'delivered', delivered_at = ?, delivery_rows_per_sec = row_count /
		(SELECT SUM(d.row_count / d.rows_per_sec) FROM ctrl_bucket_deliverer d WHERE d.bucket_id = ctrl_bucket.bucket_id AND d.rows_per_sec > 0)
		WHERE `+where+" AND "+isUndelivered+" AND NOT "+isAwaited, append(args{now}, values...)...)
}

func rate(rows int64, took time.Duration) float64 {
	return float64(rows) / max(took, time.Microsecond).Seconds()
}
