package sink

import (
	"context"
	"fmt"
)

// RejectHead is a reject with only the start of its payload.
type RejectHead struct {
	Reject
	Size int64 // of the whole payload
}

// NewestRejects returns a feed's newest rejects, newest first, each cut to so many bytes by the database.
func (s *Store) NewestRejects(ctx context.Context, feed string, limit, bytes int) ([]RejectHead, error) {
	// Db2 pads a value that is shorter than the part asked for.
	head := fmt.Sprintf("CASE WHEN LENGTH(payload) > %[1]d THEN SUBSTR(payload, 1, %[1]d) ELSE payload END", bytes)
	query := "SELECT bucket_id, message_no, origin, reason, " + s.dialect.Long(head) +
		", rejected_at, LENGTH(payload) FROM ctrl_reject WHERE feed = ? ORDER BY bucket_id DESC, message_no DESC" + s.limit(limit)
	return collect(ctx, s.read, query, args{feed}, func(r *RejectHead) []any { return append(r.fields(), &r.Size) })
}
