package deliver

import (
	"context"
	"fmt"
	"time"

	"github.com/bucketgate/bucketgate/sink/control/bucketlog"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/target"
)

// part is one deliverer's work in a delivery's transaction. There is usually just one; see deliveredWith.
type part struct {
	*Deliverer
	rows  target.Staged
	count int64
	took  time.Duration
}

// prepare does the work that comes before the transaction. For an outbound deliverer, that is sending the rows.
func (p *part) prepare(ctx context.Context) (err error) {
	p.count, err = p.rows.Count(ctx)
	if err != nil {
		return err
	}
	if p.Outbound != nil {
		return p.send(ctx)
	}
	if preparer, ok := p.Target.(target.Preparer); ok {
		return preparer.Prepare(ctx, p.rows)
	}
	return nil
}

// claim takes the deliverer's lock and marks the delivery done, which takes effect when the transaction commits.
func (p *part) claim(ctx context.Context, tx *sqldb.Tx) error {
	const count = "UPDATE ctrl_deliverer SET row_count = row_count + ?, change_no = change_no + 1 WHERE deliverer_id = ?"
	err := tx.Exec(ctx, count, p.count, p.ID)
	if sqldb.HasFault(err, dialect.LockTimeout) {
		return sqldb.ErrTaken
	}
	if err != nil {
		return err
	}
	if err := p.Feed.CheckVersion(ctx, tx.Runner); err != nil {
		return err
	}
	// If the bucket has been replayed since it was picked, what was counted and prepared no longer fits its rows.
	const done = "UPDATE ctrl_bucket_deliverer SET status = 'done', attempts = attempts + 1, retry_at = NULL WHERE " +
		isOpenDelivery + " AND NOT EXISTS (SELECT 1 FROM ctrl_bucket b WHERE b.bucket_id = ? AND b.replayed_at > ?)"
	b := p.rows.Bucket
	claimed, err := tx.Change(ctx, done, b.ID, p.ID, b.ID, sqldb.Later(b.ReplayedAt, b.StartedAt))
	if err == nil && claimed == 0 {
		return sqldb.ErrTaken
	}
	return err
}

// removeReplaced removes the rows of an earlier delivery, if the bucket was replayed.
func (p *part) removeReplaced(ctx context.Context, tx *sqldb.Tx) error {
	b := p.rows.Bucket
	if b.ReplayedAt.IsZero() {
		return nil
	}
	var replaced int64
	const query = "SELECT replaced_count FROM ctrl_bucket_deliverer WHERE " + bucketlog.IsDelivery
	if err := tx.One(ctx, query, sqldb.Args{b.ID, p.ID}, &replaced); err != nil || replaced == 0 {
		return err
	}
	if why := p.WhyPermanent(b); why != "" { // the feed has changed since the replay
		return fmt.Errorf("%s would have its rows twice: %s; "+
			"put the undo back, or run `bucketgate replay %d` to keep the old rows", p.Name, why, b.ID)
	}
	if _, err := p.Retract(ctx, tx, b); err != nil {
		return err
	}
	p.rows.Replacing = true
	return bucketlog.CountRetracted(ctx, tx, p.ID, replaced)
}

// write writes the rows to the target, and records their number and the time taken.
func (p *part) write(ctx context.Context, tx *sqldb.Tx) error {
	s, b, started := p.Feed.Store, p.rows.Bucket, time.Now().Add(-p.took)
	// A replayed bucket is written even without rows, so that a dimension withdraws its earlier events.
	hasWork := p.count > 0 || !b.ReplayedAt.IsZero() && !p.UserSQL
	if hasWork && p.Outbound == nil {
		if err := p.Target.Write(ctx, tx, p.rows); err != nil {
			return err
		}
	}
	p.took = time.Since(started)
	const record = "UPDATE ctrl_bucket_deliverer SET row_count = ?, replaced_count = NULL, started_at = ?, ended_at = ?, " +
		"rows_per_sec = ? WHERE " + bucketlog.IsDelivery
	return tx.Exec(ctx, record, p.count, s.OnClock(started), s.Now(), bucketlog.Rate(p.count, p.took), b.ID, p.ID)
}
