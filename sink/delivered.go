package sink

import (
	"context"
	"slices"
)

// Delivered returns the newest buckets of a feed that every deliverer has, oldest first.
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
