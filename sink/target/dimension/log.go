package dimension

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/target"
)

// eventLog is the table from which a dimension's attributes are derived. It has each bucket's winning event for each
// member or, with keepsInstants, for each member and instant.
type eventLog struct {
	*table
	// These are set only by openLog.
	referring     []*control.Feed // the feeds whose facts can go stale
	keepsInstants bool
}

// openLog returns a dimension's log, ready to be changed. If a dimension deliverer fills the dimension, the log keeps
// an event for each instant even if no fact copies its attributes yet, because such a fact's feed may start later.
func openLog(ctx context.Context, r sqldb.Runner, t *table, own *control.Feed) (eventLog, error) {
	referring, err := t.referringFeeds(ctx, r, own)
	isMasterData := slices.ContainsFunc(own.Deliverers, func(d schema.Deliverer) bool {
		return d.Master != nil && d.Master.Name == t.Name
	})
	return eventLog{t, referring, t.History || isMasterData || len(referring) > 0}, err
}

// winners selects the events to keep from a query of one bucket's events.
func (l eventLog) winners(events string) string {
	if l.keepsInstants {
		return ranking{l.table}.winners(events, l.instant())
	}
	return ranking{l.table}.winners(events, l.key)
}

func newLog(t *table, columns []dialect.Column) layout.Table {
	log := layout.Table{Table: dialect.Table{
		Name: "bg_log_" + t.Name, Columns: columns,
		Unique: append(t.instant(), originColumn), Indexes: [][]string{{originColumn}},
	}}
	for i, c := range log.Columns {
		log.Columns[i].NotNull = slices.Contains(log.Unique, c.Name)
	}
	// Release 0.1.0 kept no log for a dimension without history. Each member's row has its latest event, so the rows
	// seed the log.
	if !t.History {
		d := t.dialect
		log.Seed = []string{fmt.Sprintf("INSERT INTO %s (%s) SELECT %[2]s FROM %s WHERE %s IS NOT NULL",
			d.Table(log.Name), dialect.List(layout.Names(columns), d.Quote), d.Table(t.Name), originColumn)}
	}
	return log
}

// events selects a bucket's events for all of the feed's deliverers that give the dimension attributes. Each delivery
// replaces all of the bucket's events, so logging only its own would remove those of the others.
func (l eventLog) events(rows target.Staged) string {
	var selects []string
	for _, d := range rows.Feed.Deliverers {
		if !l.isDescribedBy(d) {
			continue
		}
		if query := l.eventsOf(rows.Of(&d)); !slices.Contains(selects, query) {
			selects = append(selects, query)
		}
	}
	return strings.Join(selects, " UNION ALL ")
}

// eventsOf selects one event for each staged row.
func (l eventLog) eventsOf(rows target.Staged) string {
	d := l.dialect
	values := l.list("s", slices.Concat(l.key, l.state[:len(l.Attributes)], receiptColumns, []string{layout.LineColumn}))
	asOf := "s." + d.Quote(l.eventTime)
	if l.Operation != "" {
		// Order the events by the time of the change. The row's own time is no use, since an update may leave it the
		// same, and a delete always does. Only buckets that were staged before the feed had a dimension lack the time
		// of the change.
		asOf = fmt.Sprintf("COALESCE(s.%s, %s)", schema.ChangedAtColumn, asOf)
		values += fmt.Sprintf(", CASE WHEN s.%s = 'delete' THEN %s END AS %s, s.%s",
			d.Quote(l.Operation), asOf, schema.DeletedAtColumn, schema.ChangeNoColumn)
	}
	return fmt.Sprintf("SELECT %s, %s AS %s, s.bucket_id AS %s, %s AS %s FROM %s WHERE %s",
		values, asOf, asOfColumn, originColumn, layout.StagedArrival, layout.ArrivalColumn, rows.From(), l.knownKey())
}

// eventsToKeep selects the events of a bucket that the log keeps.
func (l eventLog) eventsToKeep(rows target.Staged) string {
	events := l.events(rows)
	if !l.keepsInstants && len(l.clock) > 0 {
		// A fact repeats a member in many rows. Sorting only those of its latest instant is much cheaper.
		events = fmt.Sprintf(`SELECT e.* FROM (%[1]s) e
		JOIN (SELECT %[2]s, MAX(e.bg_as_of) AS bg_as_of FROM (%[1]s) e GROUP BY %[2]s) t ON %[3]s AND e.bg_as_of = t.bg_as_of`,
			events, l.list("e", l.key), l.sameKey("e", "t"))
	}
	return l.winners(events)
}

// extends reports whether the log already has events of this bucket that rows does not include, and that must be kept.
// That happens when set-aside messages are added later, or when rows leaves out messages that another deliverer of this
// dimension has taken.
func (l eventLog) extends(ctx context.Context, r sqldb.Runner, rows target.Staged) (bool, error) {
	if rows.Messages == "" || rows.Adding {
		return rows.Adding, nil
	}
	const query = "SELECT deliverer_id FROM ctrl_bucket_deliverer WHERE bucket_id = ? AND status = 'done' AND ended_at >= ?"
	b := rows.Bucket
	done, err := sqldb.Column[int64](ctx, r, query, b.ID, sqldb.Later(b.ReplayedAt, b.StartedAt))
	return slices.ContainsFunc(rows.Feed.Deliverers, func(d schema.Deliverer) bool {
		return l.isDescribedBy(d) && slices.Contains(done, rows.Feed.DelivererIDs[d.Name])
	}), err
}

func (l eventLog) isDescribedBy(d schema.Deliverer) bool {
	return slices.ContainsFunc(d.Described(), func(other schema.Dimension) bool { return other.Name == l.Name })
}

// withWithdrawn selects the events to keep from some new ones and those that replace has just withdrawn.
func (l eventLog) withWithdrawn(events string, bucket int64) string {
	columns := slices.DeleteFunc(layout.Names(l.log.Columns), func(name string) bool { return name == originColumn })
	both := fmt.Sprintf("SELECT u.*, %d AS %s, 0 AS %s "+
		"FROM (SELECT %s FROM (%s) n UNION ALL SELECT %s FROM %s l WHERE l.%[2]s = %[8]d) u",
		bucket, originColumn, layout.LineColumn, l.list("n", columns), events, l.list("l", columns),
		l.dialect.Table(l.log.Name), -bucket)
	return l.winners(both)
}

// replace withdraws the events that a bucket has logged, logs those of a query unless it is empty, and updates the
// members and their facts. Until then, withdrawn events have the negative of their bucket's id.
// The caller has locked the dimension.
func (l eventLog) replace(ctx context.Context, tx *sqldb.Tx, rows target.Staged, events string) error {
	log, bucket := l.dialect.Table(l.log.Name), rows.Bucket.ID
	withdrawn, err := tx.Bulk().Change(ctx,
		fmt.Sprintf("UPDATE %s SET %s = %d WHERE %[2]s = %[4]d", log, originColumn, -bucket, bucket))
	if err != nil || withdrawn == 0 && events == "" {
		return err
	}
	if events != "" {
		if _, err := l.insert(ctx, tx, l.log.Name, layout.Names(l.log.Columns), "("+events+") n"); err != nil {
			return err
		}
		if err := l.blankEvents(ctx, tx, bucket); err != nil {
			return err
		}
	}
	changed := true // even an event that does not win may apply to older facts
	if l.History {
		changed, err = history{l.table}.derive(ctx, tx, bucket, withdrawn > 0)
	} else {
		err = latest{l.table}.derive(ctx, tx, bucket, withdrawn > 0, l.keepsInstants)
	}
	if err == nil && changed {
		err = l.correctFacts(ctx, tx, rows)
	}
	if err != nil || withdrawn == 0 {
		return err
	}
	return tx.Bulk().Exec(ctx, fmt.Sprintf("DELETE FROM %s WHERE %s = %d", log, originColumn, -bucket))
}

// withdrawEvents removes a retracted bucket's events from all dimensions of a feed, including those of its facts.
// It does not matter which deliveries had rows, since any deliverer logs the events of all.
func withdrawEvents(ctx context.Context, tx *sqldb.Tx, bucket target.Staged) error {
	f, tables := bucket.Feed, map[string]*table{}
	for _, d := range f.Deliverers {
		for _, spec := range d.Described() {
			tables[spec.Name] = newTable(tx.Dialect, f.Feed, spec)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(tables)) { // the order in which a fact locks them
		if err := tx.Lock(ctx, name); err != nil {
			return err
		}
		log, err := openLog(ctx, tx.Runner, tables[name], f)
		if err != nil {
			return err
		}
		if err := log.replace(ctx, tx, bucket, ""); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

// loggedColumns returns the select list of a logged event l, with the columns that ranking.winners needs.
func (l eventLog) loggedColumns() string {
	columns := slices.Concat(l.key, l.state, l.origin)
	columns = slices.DeleteFunc(columns, func(name string) bool { return name == layout.ArrivalColumn })
	// A bucket logs one event for each instant, so the line number is not needed to break ties.
	return fmt.Sprintf("%s, %s AS %s, 0 AS %s",
		l.list("l", columns), storedArrival("l"), layout.ArrivalColumn, layout.LineColumn)
}

// loggedSince selects the events of some keys t from their time bg_since on, except those withdrawn.
func (l eventLog) loggedSince(keys string) string {
	return fmt.Sprintf("SELECT %s FROM %s JOIN %s l ON %s AND l.bg_as_of >= t.bg_since WHERE l.%s > 0",
		l.loggedColumns(), keys, l.dialect.Table(l.log.Name), l.sameKey("l", "t"), originColumn)
}
