package sink

import (
	"context"
	"slices"
)

// Buckets returns the newest rows of the bucket log, oldest first. An empty feed means all, and a limit of zero no limit.
func (s *Store) Buckets(ctx context.Context, feed string, limit int) ([]Bucket, error) {
	where, values := "(status = 'loading' OR "+isCommitted+")", args{}
	if feed != "" {
		where, values = where+" AND feed = ?", args{feed}
	}
	buckets, err := readBuckets(ctx, s.read.bulk(), where+" ORDER BY bucket_id DESC"+s.limit(limit), values...)
	slices.Reverse(buckets)
	return buckets, err
}

func (s *Store) limit(n int) string {
	if n == 0 {
		return ""
	}
	return " " + s.dialect.Limit(n)
}
