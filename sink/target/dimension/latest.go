package dimension

import (
	"context"
	"fmt"
	"slices"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

// deriveLatest gives each member that a bucket has logged or withdrawn an event of the state of its winning event.
// It is for a dimension without history.
func (dim *dimension) deriveLatest(ctx context.Context, tx *sqldb.Tx, bucket int64, withdrawn bool) error {
	if withdrawn {
		if err := dim.replaceWinners(ctx, tx, bucket); err != nil {
			return err
		}
	}
	log := dim.dialect.Table(dim.log.Name)
	return dim.overwrite(ctx, tx, fmt.Sprintf("SELECT * FROM %s WHERE %s = %d", log, originColumn, bucket))
}

// overwrite gives members the state of the events that outrank their own. The query has one event for each key.
func (dim *dimension) overwrite(ctx context.Context, tx *sqldb.Tx, events string) error {
	_, err := dim.merge(ctx, tx, dim.key, slices.Concat(dim.state, dim.origin), fmt.Sprintf(
		"(%s) n LEFT JOIN %s o ON %s WHERE %s", events, dim.dialect.Table(dim.Name), dim.sameKey("o", "n"), dim.outranks()))
	return err
}

// replaceWinners gives each member whose winning event is withdrawn the best of those that remain. Without any, it
// becomes a placeholder.
func (dim *dimension) replaceWinners(ctx context.Context, tx *sqldb.Tx, bucket int64) error {
	d := dim.dialect
	members, log := d.Table(dim.Name), d.Table(dim.log.Name)
	withdrawn := fmt.Sprintf("%s w JOIN %s o ON %s WHERE w.%s = %d", log, members, dim.sameKey("o", "w"), originColumn, -bucket)
	err := tx.Bulk().Exec(ctx, fmt.Sprintf("UPDATE %s SET %s WHERE %s IN (SELECT o.%[3]s FROM %s AND o.%s = %d)",
		members, dim.each(slices.Concat(dim.state, dim.origin), "%[1]s = NULL", ", "), d.Quote(dim.Surrogate),
		withdrawn, originColumn, bucket))
	if err != nil {
		return err
	}
	// The index finds a member's latest instant, however many events it has. Without a clock, any of them may win.
	order := "DESC"
	if len(dim.clock) == 0 {
		order = "ASC"
	}
	since := fmt.Sprintf("SELECT m.bg_as_of FROM %s m WHERE %s AND m.%s > 0 ORDER BY m.bg_as_of %s %s",
		log, dim.sameKey("m", "w"), originColumn, order, d.Limit(1))
	cleared := fmt.Sprintf("(SELECT %s, (%s) AS bg_since FROM %s AND o.%s IS NULL) t",
		dim.list("w", dim.key), since, withdrawn, originColumn)
	return dim.overwrite(ctx, tx, dim.winners(dim.loggedSince(cleared), dim.key))
}

// Prune deletes the events that can never win again: those outranked by one whose bucket can no longer be retracted or
// replayed. A history needs all of its events.
func (dim *dimension) Prune(ctx context.Context, tx *sqldb.Tx, bucket int64) error {
	if dim.History || !dim.Describes() {
		return nil
	}
	d := dim.dialect
	log := d.Table(dim.log.Name)
	forgotten := fmt.Sprintf(
		"SELECT %s FROM %s l WHERE l.%s IN (SELECT bucket_id FROM ctrl_bucket WHERE feed = ? AND bucket_id <= %d)",
		dim.loggedColumns(), log, originColumn, bucket)
	// Ties between sources can go round in a circle, so the event that the member m has is spared by name.
	outranked := fmt.Sprintf(`SELECT %s FROM (%s) n JOIN %s o ON %s JOIN %s m ON %s
		WHERE o.%[7]s <> n.%[7]s AND o.%[7]s <> m.%[7]s AND o.bg_as_of <= n.bg_as_of AND %s`,
		dim.list("o", dim.log.Unique), dim.winners(forgotten, dim.key), log, dim.sameKey("o", "n"),
		d.Table(dim.Name), dim.sameKey("m", "n"), originColumn, dim.outranks())
	return tx.Bulk().Exec(ctx,
		fmt.Sprintf("DELETE FROM %s WHERE (%s) IN (%s)", log, dialect.List(dim.log.Unique, d.Quote), outranked), dim.feed)
}
