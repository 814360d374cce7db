package bucketlog

import (
	"context"
	"time"

	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

// MarkDelivered moves on the buckets that match and that no deliverer awaits.
func MarkDelivered(ctx context.Context, tx *sqldb.Tx, now time.Time, where string, values ...any) error {
	return tx.Exec(ctx, `UPDATE ctrl_bucket SET status = 'delivered', delivered_at = ?, delivery_rows_per_sec = row_count /
		(SELECT SUM(d.row_count / d.rows_per_sec) FROM ctrl_bucket_deliverer d WHERE d.bucket_id = ctrl_bucket.bucket_id AND d.rows_per_sec > 0)
		WHERE `+where+" AND "+IsUndelivered+" AND NOT "+IsAwaited, append(sqldb.Args{now}, values...)...)
}

// MarkDeleted changes no row if the bucket has moved on since it was read.
func MarkDeleted(ctx context.Context, tx *sqldb.Tx, b Bucket, now time.Time) (changed int64, err error) {
	return tx.Change(ctx, `UPDATE ctrl_bucket SET status = CASE WHEN retracted_at IS NULL THEN 'deleted' ELSE 'retracted' END,
		deleted_at = ?, problem = NULL WHERE bucket_id = ? AND status = ?`, now, b.ID, string(b.Status))
}

// Abandon gives up an id that is reserved still. If it has a partition already, that is left to the cleaner.
func Abandon(ctx context.Context, tx *sqldb.Tx, id int64) error {
	const reserved = " WHERE bucket_id = ? AND status = 'loading'"
	if tx.Dialect.Detacher != nil {
		return tx.Exec(ctx, "UPDATE ctrl_bucket SET status = 'abandoned'"+reserved, id)
	}
	return tx.Exec(ctx, "DELETE FROM ctrl_bucket"+reserved, id)
}

// MarkRetracted hands a bucket that is staged to the cleaner, which gives it its last status.
func MarkRetracted(ctx context.Context, tx *sqldb.Tx, id int64, now time.Time) error {
	if err := tx.Exec(ctx, "UPDATE ctrl_bucket SET status = 'delivered', delivered_at = ? WHERE bucket_id = ? AND "+IsUndelivered, now, id); err != nil {
		return err
	}
	return tx.Exec(ctx, `UPDATE ctrl_bucket SET retracted_at = ?, status = CASE WHEN status = 'deleted' THEN 'retracted' ELSE status END
		WHERE bucket_id = ? AND retracted_at IS NULL`, now, id)
}
