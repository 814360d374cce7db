package dimension

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/target"
)

// A dimension's attributes are derived from a log of events, so that a bucket's can be taken out again. The log has
// each bucket's winning event for each member or, in a history, for each member and instant.

func (dim *dimension) newLog(columns []dialect.Column) layout.Table {
	log := layout.Table{Table: dialect.Table{
		Name: "bg_log_" + dim.Name, Columns: columns,
		Unique: append(dim.instant(), originColumn), Indexes: [][]string{{originColumn}},
	}}
	for i, c := range log.Columns {
		log.Columns[i].NotNull = slices.Contains(log.Unique, c.Name)
	}
	if !dim.History { // release 0.1.0 kept no log for these, but each member has its winning event
		d := dim.dialect
		log.Seed = []string{fmt.Sprintf("INSERT INTO %s (%s) SELECT %[2]s FROM %s WHERE %s IS NOT NULL",
			d.Table(log.Name), dialect.List(layout.Names(columns), d.Quote), d.Table(dim.Name), originColumn)}
	}
	return log
}

// eventsToLog selects the events of a bucket that the log keeps.
func (dim *dimension) eventsToLog(rows target.Staged) string {
	events := dim.events(rows)
	if dim.History {
		return dim.winners(events, dim.instant())
	}
	if len(dim.clock) > 0 { // facts say the same of a member again and again; only its latest instant need be sorted
		events = fmt.Sprintf(`SELECT e.* FROM (%[1]s) e
		JOIN (SELECT %[2]s, MAX(e.bg_as_of) AS bg_as_of FROM (%[1]s) e GROUP BY %[2]s) t ON %[3]s AND e.bg_as_of = t.bg_as_of`,
			events, dim.list("e", dim.key), dim.sameKey("e", "t"))
	}
	return dim.winners(events, dim.key)
}

// replaceEvents withdraws what a bucket has logged, logs the events of a query if there is one, and mends the members.
// Until they are mended, a withdrawn event has the negative of its bucket's id. The caller has locked the dimension.
func (dim *dimension) replaceEvents(ctx context.Context, tx *sqldb.Tx, bucket int64, events string) error {
	log := dim.dialect.Table(dim.log.Name)
	withdrawn, err := tx.Bulk().Change(ctx,
		fmt.Sprintf("UPDATE %s SET %s = %d WHERE %[2]s = %[4]d", log, originColumn, -bucket, bucket))
	if err != nil || withdrawn == 0 && events == "" {
		return err
	}
	if events != "" {
		if err := dim.insert(ctx, tx, dim.log.Name, layout.Names(dim.log.Columns), "("+events+") n"); err != nil {
			return err
		}
	}
	derive := dim.deriveLatest
	if dim.History {
		derive = dim.deriveVersions
	}
	if err := derive(ctx, tx, bucket, withdrawn > 0); err != nil || withdrawn == 0 {
		return err
	}
	return tx.Bulk().Exec(ctx, fmt.Sprintf("DELETE FROM %s WHERE %s = %d", log, originColumn, -bucket))
}

// WithdrawEvents takes a bucket's events out of the feed's dimensions. It does not go by the deliveries that had rows,
// since one deliverer logs the events of all.
func WithdrawEvents(ctx context.Context, f *control.Feed, tx *sqldb.Tx, bucket int64) error {
	dimensions := map[string]*dimension{}
	for _, d := range f.Deliverers {
		for _, spec := range d.Described() {
			dimensions[spec.Name] = newDimension(tx.Dialect, f.Feed, spec)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(dimensions)) { // the order in which a fact locks them
		if err := tx.Lock(ctx, name); err != nil {
			return err
		}
		if err := dimensions[name].replaceEvents(ctx, tx, bucket, ""); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

// loggedColumns spells a logged event l as winners takes it.
func (dim *dimension) loggedColumns() string {
	columns := slices.Concat(dim.key, dim.state, dim.origin)
	columns = slices.DeleteFunc(columns, func(name string) bool { return name == layout.ArrivalColumn })
	// A bucket logs one event for each instant, so no line has to be told from another.
	return fmt.Sprintf("%s, %s AS %s, 0 AS %s", dim.list("l", columns), storedArrival("l"), layout.ArrivalColumn, layout.LineColumn)
}

// loggedSince selects the events of some keys t, each from its time bg_since on, less those withdrawn.
func (dim *dimension) loggedSince(keys string) string {
	return fmt.Sprintf("SELECT %s FROM %s JOIN %s l ON %s AND l.bg_as_of >= t.bg_since WHERE l.%s > 0",
		dim.loggedColumns(), keys, dim.dialect.Table(dim.log.Name), dim.sameKey("l", "t"), originColumn)
}
