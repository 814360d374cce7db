package sink

import (
	"context"
	"slices"
	"time"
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

// Reject is a stored message that could not be loaded.
type Reject struct {
	Bucket     int64
	Message    int64
	Origin     string
	Reason     string
	Payload    []byte
	RejectedAt time.Time
}

// Rejects visits a feed's rejects, newest first. A limit of zero is no limit.
func (s *Store) Rejects(ctx context.Context, feed string, limit int, visit func(Reject) error) error {
	var r Reject
	return s.read.bulk().each(ctx, `SELECT bucket_id, message_no, origin, reason, payload, rejected_at FROM ctrl_reject WHERE feed = ?
		ORDER BY bucket_id DESC, message_no DESC`+s.limit(limit),
		args{feed}, []any{&r.Bucket, &r.Message, &r.Origin, &r.Reason, &r.Payload, &r.RejectedAt}, func() error { return visit(r) })
}

func (s *Store) limit(n int) string {
	if n == 0 {
		return ""
	}
	return " " + s.dialect.Limit(n)
}
