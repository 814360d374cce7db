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
}

// Retract takes a bucket out of every target that can undo it, in one transaction, and calls off the deliveries that
// are still to come. Its messages stay in the ledger, and its receipts go on catching them. It may be repeated.
// It also removes the bucket's files, from the exports whose Outlet is set.
func (f *Feed) Retract(ctx context.Context, id int64) (undone []Undoing, err error) {
	s := f.store
	var b Bucket
	err = s.transact(ctx, dogged, func(tx *transaction) (err error) {
		if err := f.lockBucket(ctx, tx, id); err != nil {
			return err
		}
		if b, err = logged(ctx, tx.sqlRunner, id); err != nil {
			return err
		}
		if undone, err = f.takeBack(ctx, tx, b); err != nil {
			return err
		}
		if err := f.withdrawEvents(ctx, tx, id); err != nil {
			return err
		}
		if err := f.releaseKeys(ctx, tx, b); err != nil {
			return err
		}
		return tx.markRetracted(ctx, id, s.Now())
	})
	if err == nil { // only now, since no rollback could bring a file back
		undone, err = f.recallFiles(ctx, b, undone)
	}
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
	if err := tx.exec(ctx, "UPDATE ctrl_bucket_deliverer SET attempts = attempts WHERE bucket_id = ?", id); err != nil {
		return err
	}
	return tx.exec(ctx, "UPDATE ctrl_bucket SET status = status WHERE bucket_id = ?", id)
}

// assignment is a row of ctrl_bucket_deliverer.
type assignment struct {
	id          int64 // of the deliverer
	name        string
	deliverer   *Deliverer // nil if the feed no longer has it
	status      string
	held        int64     // the bucket's rows that the target has
	sent        int64     // by a delivery out of the database that is not done
	leasedUntil time.Time // zero until a delivery out of the database has begun
}

// assignments lists later priorities first, since they may rest on what earlier ones wrote.
func (f *Feed) assignments(ctx context.Context, r sqlRunner, bucket int64) ([]assignment, error) {
	all, err := collect(ctx, r, `SELECT d.deliverer_id, d.name, x.status, x.held, x.sent, x.leased_until FROM (
			SELECT deliverer_id, status, `+heldRows+` AS held, CASE WHEN status <> 'done' THEN row_count END AS sent, leased_until
			FROM ctrl_bucket_deliverer WHERE bucket_id = ?
		) x JOIN ctrl_deliverer d ON d.deliverer_id = x.deliverer_id ORDER BY d.priority DESC, d.deliverer_id`,
		args{bucket}, func(a *assignment) []any { return []any{&a.id, &a.name, &a.status, &a.held, &a.sent, &a.leasedUntil} })
	for i, a := range all {
		if j := slices.IndexFunc(f.deliverers, func(d *Deliverer) bool { return d.id == a.id }); j >= 0 {
			all[i].deliverer = f.deliverers[j]
		}
	}
	return all, err
}

// whyKept says why a deliverer's rows can be neither taken back nor replaced, or nothing.
func (a assignment) whyKept(b Bucket) string {
	switch {
	case a.held == 0:
		return ""
	case a.deliverer == nil:
		return "the feed no longer has this deliverer"
	default:
		return a.deliverer.whyPermanent(b)
	}
}

const isDelivery = "bucket_id = ? AND deliverer_id = ?"

// takeBack undoes a bucket's deliveries and forgets them. Those that cannot be undone stay done.
// It lists every deliverer that had rows.
func (f *Feed) takeBack(ctx context.Context, tx *transaction, b Bucket) ([]Undoing, error) {
	assignments, err := f.assignments(ctx, tx.sqlRunner, b.ID)
	if err != nil {
		return nil, err
	}
	undone := []Undoing{}
	for _, a := range assignments {
		u, err := f.undo(ctx, tx, b, a)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", a.name, err)
		}
		if u.Rows > 0 {
			undone = append(undone, u)
		}
	}
	return undone, nil
}

func (f *Feed) undo(ctx context.Context, tx *transaction, b Bucket, a assignment) (Undoing, error) {
	u := Undoing{Deliverer: a.name, Rows: a.held, Stays: a.whyKept(b)}
	switch {
	case u.Stays != "":
		u.Kept = true
		return u, tx.cancelReplacements(ctx, isDelivery, b.ID, a.id)
	case a.held > 0:
		left, err := a.deliverer.target.retract(ctx, tx, f, b)
		if err != nil {
			return u, err
		}
		u.Stays = left.what
	case a.sent > 0:
		u.Rows, u.Unfinished, u.Stays = a.sent, true, a.deliverer.whyPermanent(b)
	}
	if err := tx.exec(ctx, "DELETE FROM ctrl_bucket_deliverer WHERE "+isDelivery, b.ID, a.id); err != nil || a.held == 0 {
		return u, err
	}
	return u, tx.countRetracted(ctx, a.id, a.held)
}

func (tx *transaction) countRetracted(ctx context.Context, deliverer, rows int64) error {
	return tx.exec(ctx, `UPDATE ctrl_deliverer SET row_count = row_count - ?, retracted_count = COALESCE(retracted_count, 0) + ?,
		change_no = change_no + 1 WHERE deliverer_id = ?`, rows, rows, deliverer)
}

// markRetracted hands a bucket that is staged to the cleaner, which gives it its last status.
func (tx *transaction) markRetracted(ctx context.Context, id int64, now time.Time) error {
	if err := tx.exec(ctx, "UPDATE ctrl_bucket SET status = 'delivered', delivered_at = ? WHERE bucket_id = ? AND "+isUndelivered, now, id); err != nil {
		return err
	}
	return tx.exec(ctx, `UPDATE ctrl_bucket SET retracted_at = ?, status = CASE WHEN status = 'deleted' THEN 'retracted' ELSE status END
		WHERE bucket_id = ? AND retracted_at IS NULL`, now, id)
}
