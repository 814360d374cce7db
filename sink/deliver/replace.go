package deliver

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/bucketgate/bucketgate/sink/control/action"
	"github.com/bucketgate/bucketgate/sink/control/bucketlog"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

// removeReplaced takes out the rows that a claimed delivery replaces, and reports whether there were any.
func (d *Deliverer) removeReplaced(ctx context.Context, tx *sqldb.Tx, b bucketlog.Bucket) (removed bool, err error) {
	if b.ReplayedAt.IsZero() {
		return false, nil
	}
	var rows int64
	err = tx.One(ctx, "SELECT replaced_count FROM ctrl_bucket_deliverer WHERE bucket_id = ? AND deliverer_id = ?", sqldb.Args{b.ID, d.ID}, &rows)
	if err != nil || rows == 0 {
		return false, err
	}
	if why := d.WhyPermanent(b); why != "" { // the feed has changed since the replay
		return false, fmt.Errorf("%s would have its rows twice: %s; put the undo back, or run `bucketgate replay %d` to keep the old rows", d.Name, why, b.ID)
	}
	if _, err := d.Target.Retract(ctx, tx, d.Feed, b); err != nil {
		return false, err
	}
	return true, bucketlog.CountRetracted(ctx, tx, d.ID, rows)
}

// deliveredWith returns the deliverers that take a bucket in one transaction with this one, in the order that they write.
//
// That is this one alone, unless a later priority has a sql deliverer that awaits a replacement. Its undo may read the
// old rows of earlier priorities, or its table refer to them. So it must be undone before they go, and run after the new ones came.
func (d *Deliverer) deliveredWith(ctx context.Context, b bucketlog.Bucket) ([]*Deliverer, error) {
	alone := []*Deliverer{d}
	if b.ReplayedAt.IsZero() || d.leadsOut() {
		return alone, nil
	}
	const open = "SELECT deliverer_id FROM ctrl_bucket_deliverer WHERE bucket_id = ? AND status <> 'done'"
	read := d.Feed.Store.Read
	waiting, err := sqldb.Column[int64](ctx, read, open, b.ID)
	if err != nil {
		return nil, err
	}
	replacing, err := sqldb.Column[int64](ctx, read, open+" AND replaced_count IS NOT NULL", b.ID)
	if err != nil {
		return nil, err
	}
	undoes := func(other *Deliverer) bool {
		return other.Script != nil && len(other.Script.Undo) > 0 && slices.Contains(replacing, other.ID)
	}
	last := d.Priority
	for _, other := range d.all {
		if undoes(other) {
			last = max(last, other.Priority)
		}
	}
	if last == d.Priority {
		return alone, nil
	}
	var together []*Deliverer
	for _, other := range d.all {
		earlier := other.Priority < last && !other.leadsOut() && slices.Contains(waiting, other.ID)
		if other == d || earlier || other.Priority == last && undoes(other) {
			together = append(together, other)
		}
	}
	slices.SortStableFunc(together, func(a, b *Deliverer) int {
		return cmp.Or(cmp.Compare(a.Priority, b.Priority), cmp.Compare(a.placeInPriority(), b.placeInPriority()))
	})
	for _, other := range together {
		if other == d {
			continue
		}
		if err := other.checkTurn(ctx, b); err != nil {
			return nil, err
		}
	}
	return together, nil
}

// placeInPriority puts master data before the facts that join it.
func (d *Deliverer) placeInPriority() int {
	if d.Dimension != nil {
		return 0
	}
	return 1
}

// checkTurn fails unless a deliverer may take a bucket that another has picked.
func (d *Deliverer) checkTurn(ctx context.Context, b bucketlog.Bucket) error {
	paused, err := action.IsPaused(ctx, d.Feed, d.Name)
	if err != nil {
		return err
	}
	if paused {
		return fmt.Errorf("its rows are replaced together with those of %s, which is paused", d.Name)
	}
	earlier, err := d.oldestOpen(ctx)
	if err == nil && earlier < b.ID {
		return fmt.Errorf("its rows are replaced together with those of %s, which has yet to take bucket %d", d.Name, earlier)
	}
	return err
}
