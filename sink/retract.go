package sink

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// Undoing is what became of one deliverer's rows of a bucket.
type Undoing struct {
	Deliverer string `json:"deliverer"`
	Rows      int64  `json:"rows"`
	// Kept says that the deliverer still has the rows, and so will never be given the bucket again.
	Kept bool `json:"kept"`
	// Unfinished says that the rows had left the database in a delivery that was not done.
	Unfinished bool `json:"unfinished,omitempty"`
	// Stays says what could not be undone.
	Stays string `json:"stays,omitempty"`

	removed bool // from the feed
}

// Retract takes a bucket out of every target that can undo it, in one transaction, and calls off the deliveries that
// are still to come. Its messages stay in the ledger, and its receipts go on catching them. It may be repeated.
func (f *Feed) Retract(ctx context.Context, id int64) (undone []Undoing, err error) {
	s := f.store
	err = s.transact(ctx, dogged, func(tx *transaction) error {
		if err := f.lockBucket(ctx, tx, id); err != nil {
			return err
		}
		b, err := logged(ctx, tx.sqlRunner, id)
		if err != nil {
			return err
		}
		if undone, err = f.takeBack(ctx, tx, b, ""); err != nil {
			return err
		}
		if err := f.releaseKeys(ctx, tx, b); err != nil {
			return err
		}
		return tx.markRetracted(ctx, id, s.Now())
	})
	if err == nil {
		err = f.dropNow(ctx, id)
	}
	if err != nil {
		return nil, fmt.Errorf("retract bucket %d: %w", id, err)
	}
	return undone, nil
}

// lockBucket keeps loads, deliveries, cleaners and changes of the feed away from a bucket until the transaction ends.
// It takes the locks in the order that Register does.
func (f *Feed) lockBucket(ctx context.Context, tx *transaction, id int64) error {
	if err := tx.lockLedger(ctx, f.Name); err != nil {
		return err
	}
	if err := f.checkVersion(ctx, tx.sqlRunner); err != nil {
		return err
	}
	if err := tx.exec(ctx, "UPDATE ctrl_deliverer SET row_count = row_count WHERE feed = ?", f.Name); err != nil {
		return err
	}
	return tx.exec(ctx, "UPDATE ctrl_bucket SET status = status WHERE bucket_id = ?", id)
}

// takeBack undoes a bucket's deliveries and forgets them, all or one deliverer's. Those that cannot be undone stay
// done. It lists every deliverer that had rows, or keeps the bucket as it was.
func (f *Feed) takeBack(ctx context.Context, tx *transaction, b Bucket, only string) ([]Undoing, error) {
	type delivery struct {
		Undoing
		deliverer int64
		status    string
	}
	// Later priorities come first, since they may rest on what earlier ones wrote.
	deliveries, err := collect(ctx, tx.sqlRunner, `SELECT d.deliverer_id, d.name, x.status, x.row_count
		FROM ctrl_bucket_deliverer x JOIN ctrl_deliverer d ON d.deliverer_id = x.deliverer_id
		WHERE x.bucket_id = ? ORDER BY d.priority DESC, d.deliverer_id`,
		args{b.ID}, func(d *delivery) []any { return []any{&d.deliverer, &d.Deliverer, &d.status, &d.Rows} })
	if err != nil {
		return nil, err
	}
	undone := []Undoing{}
	for _, d := range deliveries {
		d.Unfinished = d.status != "done"
		if only != "" && d.Deliverer != only {
			d.Kept = true
		} else if err := f.undo(ctx, tx, b, d.deliverer, &d.Undoing); err != nil {
			return nil, fmt.Errorf("%s: %w", d.Deliverer, err)
		}
		if d.Rows > 0 || d.Kept {
			undone = append(undone, d.Undoing)
		}
	}
	return undone, nil
}

func (f *Feed) undo(ctx context.Context, tx *transaction, b Bucket, deliverer int64, u *Undoing) error {
	if u.Rows > 0 {
		left := residue{what: "the feed no longer has this deliverer", wouldDouble: true}
		i := slices.IndexFunc(f.deliverers, func(d *Deliverer) bool { return d.id == deliverer })
		if u.removed = i < 0; !u.removed {
			var err error
			if left, err = f.deliverers[i].target.retract(ctx, tx, f, b); err != nil {
				return err
			}
		}
		if u.Stays, u.Kept = left.what, left.wouldDouble && !u.Unfinished; u.Kept {
			return nil
		}
	}
	if err := tx.exec(ctx, "DELETE FROM ctrl_bucket_deliverer WHERE bucket_id = ? AND deliverer_id = ?", b.ID, deliverer); err != nil || u.Unfinished {
		return err
	}
	return tx.exec(ctx, `UPDATE ctrl_deliverer SET row_count = row_count - ?, retracted_count = COALESCE(retracted_count, 0) + ?,
		change_no = change_no + 1 WHERE deliverer_id = ?`, u.Rows, u.Rows, deliverer)
}

// markRetracted hands a bucket that is staged to the cleaner, which gives it its last status.
func (tx *transaction) markRetracted(ctx context.Context, id int64, now time.Time) error {
	if err := tx.exec(ctx, "UPDATE ctrl_bucket SET status = 'delivered', delivered_at = ? WHERE bucket_id = ? AND "+isUndelivered, now, id); err != nil {
		return err
	}
	return tx.exec(ctx, `UPDATE ctrl_bucket SET retracted_at = ?, status = CASE WHEN status = 'deleted' THEN 'retracted' ELSE status END
		WHERE bucket_id = ? AND retracted_at IS NULL`, now, id)
}
