// Package deliver picks the next bucket for a deliverer, and writes it and marks it done in one transaction. What is
// written is the business of the deliverer's target.
package deliver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/control/action"
	"github.com/bucketgate/bucketgate/sink/control/bucketlog"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/target"
	"github.com/bucketgate/bucketgate/sink/target/kinds"
	"github.com/bucketgate/bucketgate/sink/target/outbound"
)

// A failed delivery is tried again after a second, then after twice as long each time, up to maxRetryDelay.
const maxRetryDelay = 15 * time.Second

// Deliverer moves a feed's buckets into one target. One goroutine calls it at a time;
// across processes, its row in ctrl_deliverer is its lock.
type Deliverer struct {
	*target.Binding
	// RetriesDueBy, if set, leaves out retries that fall due later, so that a pass over failing buckets has an end.
	RetriesDueBy time.Time
	// LastBucket, if set, leaves out later buckets, so that a pass beside a busy gateway has an end.
	LastBucket int64
	// Paced makes the first stage of a realtime deliverer take buckets at its interval, and not as they come.
	Paced bool
	// Outlet takes the rows of a deliverer that leads out of the database.
	Outlet outbound.Outlet

	all []*Deliverer // of its feed, itself included
	// justFailed makes the next delivery a first try, so that many failing buckets cannot starve the new ones.
	justFailed bool
}

// All returns a feed's deliverers, in file order.
func All(f *control.Feed) []*Deliverer {
	bindings := kinds.Bind(f)
	all := make([]*Deliverer, len(bindings))
	for i, b := range bindings {
		all[i] = &Deliverer{Binding: b, all: all}
	}
	return all
}

// Delivery is what became of one try to deliver a bucket.
type Delivery struct {
	Bucket  int64
	Rows    int64
	Took    time.Duration
	Attempt int64
	// Taken says that another gateway was first, or is still at work.
	Taken bool
	// Failure is why the database refused the bucket. It is recorded, and the bucket is tried again later.
	Failure error
}

// DeliverNext delivers the oldest bucket that is ready for this deliverer. It reports false if there is none,
// or if the deliverer is paused. An error is an outage, and says nothing about the bucket.
func (d *Deliverer) DeliverNext(ctx context.Context) (delivery Delivery, found bool, err error) {
	bucket, found, err := d.next(ctx)
	if err != nil || !found {
		return delivery, false, err
	}
	if paused, err := action.IsPaused(ctx, d.Feed, d.Name); err != nil || paused {
		return delivery, false, err
	}
	delivery = Delivery{Bucket: bucket.ID}
	err = d.deliver(ctx, bucket, &delivery)
	d.justFailed = false
	switch {
	case err == nil:
	case errors.Is(err, sqldb.ErrTaken):
		delivery.Taken, err = true, nil
	case sqldb.IsOutage(ctx, err) || sqldb.HasFault(err, dialect.LockTimeout):
		err = fmt.Errorf("deliver bucket %d to %s: %w", bucket.ID, d.Name, err)
	default:
		d.justFailed, delivery.Failure = true, err
		err = d.recordFailure(ctx, &delivery)
	}
	return delivery, true, err
}

// batch is one deliverer's rows of a bucket.
type batch struct {
	*Deliverer
	rows  target.Staged
	count int64
	took  time.Duration
}

func (d *Deliverer) deliver(ctx context.Context, b bucketlog.Bucket, delivery *Delivery) error {
	if err := d.checkOrder(ctx, b); err != nil {
		return err
	}
	deliverers, err := d.deliveredWith(ctx, b)
	if err != nil {
		return err
	}
	batches := make([]*batch, len(deliverers))
	for i, each := range deliverers {
		batches[i] = &batch{Deliverer: each, rows: target.Staged{Feed: d.Feed, Bucket: b, Grain: each.Grain, Record: each.Record}}
		if err := batches[i].prepare(ctx); err != nil {
			return d.blame(each, err)
		}
	}
	err = d.Feed.Store.Transact(ctx, sqldb.ForDelivery, func(tx *sqldb.Tx) error { return d.commit(ctx, tx, b, batches) })
	own := batches[slices.Index(deliverers, d)]
	delivery.Rows, delivery.Took = own.count, own.took
	return err
}

// blame names the deliverer that an error comes from, if that is another than this one.
func (d *Deliverer) blame(cause *Deliverer, err error) error {
	if cause == d {
		return err
	}
	return fmt.Errorf("%s, whose rows are replaced in the same transaction: %w", cause.Name, err)
}

func (d *Deliverer) commit(ctx context.Context, tx *sqldb.Tx, b bucketlog.Bucket, batches []*batch) (err error) {
	for _, each := range batches {
		if err := each.claim(ctx, tx, b, each.count); err != nil {
			return err
		}
	}
	if err := d.Feed.CheckPartition(ctx, tx.Runner, b); err != nil {
		return err
	}
	for _, each := range slices.Backward(batches) {
		if each.rows.Replacing, err = each.removeReplaced(ctx, tx, b); err != nil {
			return d.blame(each.Deliverer, err)
		}
	}
	for _, each := range batches {
		if err := each.write(ctx, tx); err != nil {
			return d.blame(each.Deliverer, err)
		}
	}
	// The bucket's row lock makes the last of two parallel deliveries see the other.
	if err := bucketlog.MarkDelivering(ctx, tx, b.ID); err != nil {
		return err
	}
	return bucketlog.MarkDelivered(ctx, tx, d.Feed.Store.Now(), "bucket_id = ?", b.ID)
}

// prepare does what comes before the transaction.
func (b *batch) prepare(ctx context.Context) (err error) {
	if b.count, err = b.rows.Count(ctx); err != nil {
		return err
	}
	if err := b.Target.Prepare(ctx, b.rows); err != nil {
		return err
	}
	b.took, err = b.send(ctx, b.rows, b.count)
	return err
}

func (b *batch) write(ctx context.Context, tx *sqldb.Tx) error {
	s, bucket, started := b.Feed.Store, b.rows.Bucket, time.Now().Add(-b.took)
	// Even without rows, a replayed bucket withdraws its events from a history. The user's statements need rows.
	if b.count > 0 || !bucket.ReplayedAt.IsZero() && b.Script == nil {
		if err := b.Target.Write(ctx, tx, b.rows); err != nil {
			return err
		}
	}
	b.took = time.Since(started)
	return tx.Exec(ctx, `UPDATE ctrl_bucket_deliverer SET row_count = ?, replaced_count = NULL, started_at = ?, ended_at = ?, rows_per_sec = ?
		WHERE bucket_id = ? AND deliverer_id = ?`, b.count, s.OnClock(started), s.Now(), bucketlog.Rate(b.count, b.took), bucket.ID, b.ID)
}

// claim takes the deliverer's lock and marks the delivery done, which holds only if the transaction commits.
func (d *Deliverer) claim(ctx context.Context, tx *sqldb.Tx, b bucketlog.Bucket, rows int64) error {
	err := tx.Exec(ctx, "UPDATE ctrl_deliverer SET row_count = row_count + ?, change_no = change_no + 1 WHERE deliverer_id = ?", rows, d.ID)
	if sqldb.HasFault(err, dialect.LockTimeout) {
		return sqldb.ErrTaken
	}
	if err != nil {
		return err
	}
	if err := d.Feed.CheckVersion(ctx, tx.Runner); err != nil {
		return err
	}
	// What was read and prepared for a bucket does not fit the rows of a replay since.
	claimed, err := tx.Change(ctx, `UPDATE ctrl_bucket_deliverer SET status = 'done', attempts = attempts + 1, retry_at = NULL
		WHERE bucket_id = ? AND deliverer_id = ? AND status <> 'done' AND NOT EXISTS (SELECT 1 FROM ctrl_bucket b WHERE b.bucket_id = ? AND b.replayed_at > ?)`,
		b.ID, d.ID, b.ID, sqldb.Later(b.ReplayedAt, b.StartedAt))
	if err == nil && claimed == 0 {
		return sqldb.ErrTaken
	}
	return err
}

func (d *Deliverer) recordFailure(ctx context.Context, delivery *Delivery) error {
	s := d.Feed.Store
	err := s.Transact(ctx, sqldb.ForControlRows, func(tx *sqldb.Tx) error {
		key := sqldb.Args{delivery.Bucket, d.ID}
		if err := tx.One(ctx, "SELECT MAX(attempts) + 1 FROM ctrl_bucket_deliverer WHERE bucket_id = ? AND deliverer_id = ?", key, &delivery.Attempt); err != nil {
			return err
		}
		delay := min(time.Second<<min(max(delivery.Attempt-1, 0), 10), maxRetryDelay)
		changed, err := tx.Change(ctx, `UPDATE ctrl_bucket_deliverer SET status = 'failed', attempts = attempts + 1, last_error = ?, retry_at = ?
			WHERE bucket_id = ? AND deliverer_id = ? AND status <> 'done'`, append(sqldb.Args{layout.FitNote(delivery.Failure.Error()), s.Now().Add(delay)}, key...)...)
		if err == nil && changed == 0 { // it failed because the bucket was delivered or retracted meanwhile, and dropped
			delivery.Taken, delivery.Failure = true, nil
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("deliver bucket %d to %s: %w", delivery.Bucket, d.Name, errors.Join(delivery.Failure, err))
	}
	return nil
}

// RetryFailed makes the feed's failed deliveries due now.
func RetryFailed(ctx context.Context, f *control.Feed) error {
	_, err := f.Store.Update(ctx, `UPDATE ctrl_bucket_deliverer SET retry_at = ? WHERE status = 'failed'
		AND deliverer_id IN (SELECT deliverer_id FROM ctrl_deliverer WHERE feed = ?)`, f.Store.Now().Add(-time.Second), f.Name)
	return err
}
