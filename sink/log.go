package sink

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// ErrNotLogged says that the bucket log has no committed bucket with an id.
var ErrNotLogged = errors.New("the bucket log has no such bucket; it never committed, or is older than BUCKETGATE_LOG_RETAIN")

// LogStatuses are those that a bucket in the log can have, in the order of its life.
var LogStatuses = []BucketStatus{Loading, Loaded, Delivering, Delivered, Detached, Deleted, Retracted}

// isLogged leaves out the rows that only stand for an empty partition.
const isLogged = "(status = 'loading' OR " + isCommitted + ")"

// BucketFilter picks rows of the bucket log. A zero field picks all.
type BucketFilter struct {
	Feed     string
	Statuses []BucketStatus
	// Since and Until bound when a bucket was committed. Until itself is left out.
	Since, Until time.Time
	// Message picks the bucket of Feed that took a message. See messageBuckets for its forms.
	Message string
	// Limit keeps the newest.
	Limit int
}

// FindBuckets returns the rows of the bucket log that pass a filter, oldest first.
func (s *Store) FindBuckets(ctx context.Context, f BucketFilter) ([]Bucket, error) {
	where, values := isLogged, args{}
	if f.Feed != "" {
		where, values = where+" AND feed = ?", append(values, f.Feed)
	}
	if len(f.Statuses) > 0 {
		where += " AND status IN (" + dialect.List(f.Statuses, func(s BucketStatus) string { return dialect.Literal(string(s)) }) + ")"
	}
	if !f.Since.IsZero() {
		where, values = where+" AND ended_at >= ?", append(values, f.Since)
	}
	if !f.Until.IsZero() {
		where, values = where+" AND ended_at < ?", append(values, f.Until)
	}
	if f.Message != "" {
		ids, err := s.messageBuckets(ctx, f.Feed, f.Message)
		if err != nil || len(ids) == 0 {
			return []Bucket{}, err
		}
		where += " AND bucket_id IN (" + dialect.List(ids, func(id int64) string { return strconv.FormatInt(id, 10) }) + ")"
	}
	buckets, err := readBuckets(ctx, s.read.bulk(), where+" ORDER BY bucket_id DESC"+s.limit(f.Limit), values...)
	slices.Reverse(buckets)
	return buckets, err
}

// NewestBuckets is Buckets for one feed, at a cost that does not grow with the log or with other feeds.
func (s *Store) NewestBuckets(ctx context.Context, feed string, limit int) ([]Bucket, error) {
	// In the order of a bucket's life, so that one that moves on meanwhile is seen again, and not missed.
	byID := map[int64]Bucket{}
	for _, status := range LogStatuses {
		newest, err := readBuckets(ctx, s.read, "feed = ? AND status = ? AND "+isLogged+" ORDER BY bucket_id DESC"+s.limit(limit), feed, string(status))
		if err != nil {
			return nil, err
		}
		for _, b := range newest {
			byID[b.ID] = b
		}
	}
	buckets := slices.AppendSeq([]Bucket{}, maps.Values(byID))
	slices.SortFunc(buckets, func(a, b Bucket) int { return cmp.Compare(a.ID, b.ID) })
	return buckets[max(len(buckets)-limit, 0):], nil
}

// Delivered returns the newest buckets of a feed that every deliverer has, oldest first. The limit holds for each of
// their three statuses.
func (s *Store) Delivered(ctx context.Context, feed string, limit int) ([]Bucket, error) {
	var buckets []Bucket
	// A query for each status keeps each on the index.
	for _, status := range []BucketStatus{Deleted, Detached, Delivered} {
		newest, err := readBuckets(ctx, s.read, "feed = ? AND status = ? AND "+isCommitted+" ORDER BY bucket_id DESC"+s.limit(limit), feed, string(status))
		if err != nil {
			return nil, err
		}
		slices.Reverse(newest)
		buckets = append(buckets, newest...)
	}
	return buckets, nil
}

// Logged returns a committed bucket's row of the log.
func (s *Store) Logged(ctx context.Context, id int64) (Bucket, error) { return logged(ctx, s.read, id) }

func logged(ctx context.Context, r sqlRunner, id int64) (Bucket, error) {
	rows, err := readBuckets(ctx, r, "bucket_id = ? AND "+isCommitted, id)
	if err != nil {
		return Bucket{}, err
	}
	if len(rows) == 0 {
		return Bucket{}, ErrNotLogged
	}
	return rows[0], nil
}

// Fill is the time in which a bucket took its rows.
type Fill struct {
	From, To time.Time
	Rows     int64
}

// Fills returns those of a feed's buckets committed since a time.
func (s *Store) Fills(ctx context.Context, feed string, since time.Time) ([]Fill, error) {
	return collect(ctx, s.read, "SELECT opened_at, ended_at, row_count FROM ctrl_bucket WHERE feed = ? AND ended_at >= ?",
		args{feed, since}, func(f *Fill) []any { return []any{&f.From, &f.To, &f.Rows} })
}
