// Package realtime writes rows to the first of several stages, and moves them on as each stage falls due.
package realtime

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/control/bucketlog"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/target"
	"github.com/bucketgate/bucketgate/sink/target/factstore"
)

// realtimeTable has a row for each stage, which is locked by whoever writes to the stage's table.
var realtimeTable = dialect.Table{Name: "ctrl_realtime", PrimaryKey: []string{"table_name"}, Columns: slices.Concat(
	layout.Required(layout.Name, "table_name, view_name"), layout.Required(layout.Number, "copied_count"), layout.Optional(layout.Timestamp, "oldest_at, refreshed_at"),
)}

// realtime is a table for each stage, of which the last is static and bears the deliverer's name. A row is in exactly
// one of them, and a stage's view unites its table with the later ones.
type realtime struct {
	dialect dialect.Dialect
	stages  []stage
	columns []dialect.Column
}

type stage struct {
	schema.Stage
	table string
}

func newRealtime(d dialect.Dialect, feed *schema.Feed, deliverer *schema.Deliverer) *realtime {
	spec := deliverer.Realtime
	r := &realtime{dialect: d}
	for _, s := range spec.Stages {
		r.stages = append(r.stages, stage{Stage: s, table: "bg_rt_" + s.View})
	}
	r.stages[len(r.stages)-1].table = deliverer.Name
	// With the stages in a key's meaning they cannot change, which would strand rows in a table that no view shows.
	eventTime := dialect.Column{
		Name: feed.Columns[feed.EventTime].Name, Type: layout.Timestamp, NotNull: true,
		Meaning: fmt.Sprintf("%sthe event time of a %s, in the stages %s", layout.KeyPrefix, deliverer.Grain,
			dialect.List(spec.Stages, func(s schema.Stage) string { return s.Name })),
	}
	r.columns = slices.Concat([]dialect.Column{layout.BucketID, eventTime}, layout.Plain(spec.Columns))
	return r
}

func (r *realtime) Tables() []layout.Table {
	tables := make([]layout.Table, len(r.stages))
	for i, s := range r.stages {
		tables[i] = layout.Table{
			Table: dialect.Table{Name: s.table, Columns: r.columns, Indexes: [][]string{{dialect.BucketColumn}}, Spread: r.columns[1].Name},
			Seed: []string{fmt.Sprintf("INSERT INTO ctrl_realtime (table_name, view_name, copied_count) VALUES (%s, %s, 0)",
				dialect.Literal(s.table), dialect.Literal(s.View))},
		}
	}
	return tables
}

func (r *realtime) Views() []layout.View {
	views := make([]layout.View, len(r.stages))
	for i, s := range r.stages {
		views[i].Name = s.View
		for _, later := range slices.Backward(r.stages[i:]) {
			views[i].Tables = append(views[i].Tables, later.table)
		}
	}
	return views
}

func (*realtime) Prepare(context.Context, target.Staged) error { return nil }

func (r *realtime) Write(ctx context.Context, tx *sqldb.Tx, rows target.Staged) error {
	d, into, names := r.dialect, r.stages[0], layout.Names(r.columns)
	if rows.Replacing { // any view may have shown the old rows, and only the last stage is in all of them
		into = r.stages[len(r.stages)-1]
	}
	oldest, err := into.lock(ctx, tx)
	if sqldb.HasFault(err, dialect.LockTimeout) { // by a move, which is soon over
		return sqldb.ErrTaken
	}
	if err != nil {
		return err
	}
	copied, err := tx.Bulk().Change(ctx, fmt.Sprintf("INSERT INTO %s (%s) SELECT %s FROM %s",
		d.Table(into.table), dialect.List(names, d.Quote), layout.Qualified(d, "s", names), rows.From()))
	if err != nil {
		return err
	}
	now := rows.Feed.Store.Now()
	return into.refreshed(ctx, tx, copied, cmp.Or(oldest, now), now)
}

// lock keeps other writers out of the stage until the transaction ends, and returns when its oldest row was delivered.
// Whoever locks several stages starts with the freshest.
func (s stage) lock(ctx context.Context, tx *sqldb.Tx) (oldest time.Time, err error) {
	if err := tx.Exec(ctx, "UPDATE ctrl_realtime SET copied_count = copied_count WHERE table_name = ?", s.table); err != nil {
		return oldest, err
	}
	return s.oldest(ctx, tx.Runner)
}

// oldest is zero for an empty stage.
func (s stage) oldest(ctx context.Context, r sqldb.Runner) (oldest time.Time, err error) {
	err = r.One(ctx, "SELECT oldest_at FROM ctrl_realtime WHERE table_name = ?", sqldb.Args{s.table}, &oldest)
	return oldest, err
}

func (s stage) refreshed(ctx context.Context, tx *sqldb.Tx, copied int64, oldest, now time.Time) error {
	return tx.Exec(ctx, "UPDATE ctrl_realtime SET copied_count = copied_count + ?, oldest_at = ?, refreshed_at = ? WHERE table_name = ?",
		copied, oldest, now, s.table)
}

func (r *realtime) Retract(ctx context.Context, tx *sqldb.Tx, _ *control.Feed, b bucketlog.Bucket) (target.Residue, error) {
	for _, s := range r.stages {
		if _, err := s.lock(ctx, tx); err != nil {
			return target.Residue{}, err
		}
		if err := tx.Bulk().Exec(ctx, fmt.Sprintf("DELETE FROM %s WHERE bucket_id = %d", r.dialect.Table(s.table), b.ID)); err != nil {
			return target.Residue{}, err
		}
	}
	return target.Residue{}, nil
}

// Verify counts the freshest view as it would a fact. It looks twice, since a plain read in Db2 can straddle a move.
func (r *realtime) Verify(ctx context.Context, read sqldb.Runner, deliverer int64) ([]string, error) {
	first, err := factstore.VerifyCounts(ctx, read, r.stages[0].View, deliverer)
	if err != nil || len(first) == 0 {
		return nil, err
	}
	second, err := factstore.VerifyCounts(ctx, read, r.stages[0].View, deliverer)
	return slices.DeleteFunc(second, func(mismatch string) bool { return !slices.Contains(first, mismatch) }), err
}

func (*realtime) Prune(context.Context, *sqldb.Tx, int64) error { return nil }

// New returns the target of a realtime deliverer.
func New(d dialect.Dialect, feed *schema.Feed, deliverer *schema.Deliverer) target.Target {
	return newRealtime(d, feed, deliverer)
}

// Tables are the control tables that this package keeps.
var Tables = []dialect.Table{realtimeTable}
