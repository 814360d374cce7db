package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// realtimeTable has a row for each stage, which is locked by whoever writes to the stage's table.
var realtimeTable = dialect.Table{Name: "ctrl_realtime", PrimaryKey: []string{"table_name"}, Columns: slices.Concat(
	required(nameType, "table_name, view_name"), required(numberType, "copied_count"), optional(timestampType, "oldest_at, refreshed_at"),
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

func newRealtime(d dialect.Dialect, feed *schema.Feed, deliverer *schema.Deliverer) target {
	spec := deliverer.Realtime
	r := &realtime{dialect: d}
	for _, s := range spec.Stages {
		r.stages = append(r.stages, stage{Stage: s, table: "bg_rt_" + s.View})
	}
	r.stages[len(r.stages)-1].table = deliverer.Name
	// With the stages in a key's meaning they cannot change, which would strand rows in a table that no view shows.
	eventTime := dialect.Column{
		Name: feed.Columns[feed.EventTime].Name, Type: timestampType, NotNull: true,
		Meaning: fmt.Sprintf("%sthe event time of a %s, in the stages %s", keyPrefix, deliverer.Grain,
			dialect.List(spec.Stages, func(s schema.Stage) string { return s.Name })),
	}
	r.columns = slices.Concat([]dialect.Column{bucketIDColumn, eventTime}, plainColumns(spec.Columns))
	return r
}

func (r *realtime) tables() []table {
	tables := make([]table, len(r.stages))
	for i, s := range r.stages {
		tables[i] = table{
			Table: dialect.Table{Name: s.table, Columns: r.columns, Indexes: [][]string{{dialect.BucketColumn}}, Spread: r.columns[1].Name},
			seed: []string{fmt.Sprintf("INSERT INTO ctrl_realtime (table_name, view_name, copied_count) VALUES (%s, %s, 0)",
				dialect.Literal(s.table), dialect.Literal(s.View))},
		}
	}
	return tables
}

func (r *realtime) views() []view {
	views := make([]view, len(r.stages))
	for i, s := range r.stages {
		views[i].name = s.View
		for _, later := range slices.Backward(r.stages[i:]) {
			views[i].tables = append(views[i].tables, later.table)
		}
	}
	return views
}

// tooEarly reports whether a bucket must wait for the next refresh of a realtime deliverer's first stage.
func (d *Deliverer) tooEarly(b Bucket) bool {
	return d.Paced && d.Realtime != nil && !b.EndedAt.Before(d.Realtime.Stages[0].LastRefresh(d.feed.store.Now(), d.feed.Zone))
}

func (*realtime) prepare(context.Context, staged) error { return nil }

func (r *realtime) write(ctx context.Context, tx *transaction, rows staged) error {
	d, into, names := r.dialect, r.stages[0], namesOf(r.columns)
	if rows.replacing { // any view may have shown the old rows, and only the last stage is in all of them
		into = r.stages[len(r.stages)-1]
	}
	oldest, err := into.lock(ctx, tx)
	if hasFault(err, dialect.Busy) { // by a move, which is soon over
		return errTaken
	}
	if err != nil {
		return err
	}
	copied, err := tx.bulk().change(ctx, fmt.Sprintf("INSERT INTO %s (%s) SELECT %s FROM %s",
		d.Table(into.table), dialect.List(names, d.Quote), qualified(d, "s", names), rows.from()))
	if err != nil {
		return err
	}
	now := rows.feed.store.Now()
	return into.refreshed(ctx, tx, copied, cmp.Or(oldest, now), now)
}

// lock keeps other writers out of the stage until the transaction ends, and returns when its oldest row was delivered.
// Whoever locks several stages starts with the freshest.
func (s stage) lock(ctx context.Context, tx *transaction) (oldest time.Time, err error) {
	if err := tx.exec(ctx, "UPDATE ctrl_realtime SET copied_count = copied_count WHERE table_name = ?", s.table); err != nil {
		return oldest, err
	}
	return s.oldest(ctx, tx.sqlRunner)
}

// oldest is zero for an empty stage.
func (s stage) oldest(ctx context.Context, r sqlRunner) (oldest time.Time, err error) {
	err = r.one(ctx, "SELECT oldest_at FROM ctrl_realtime WHERE table_name = ?", args{s.table}, &oldest)
	return oldest, err
}

func (s stage) refreshed(ctx context.Context, tx *transaction, copied int64, oldest, now time.Time) error {
	return tx.exec(ctx, "UPDATE ctrl_realtime SET copied_count = copied_count + ?, oldest_at = ?, refreshed_at = ? WHERE table_name = ?",
		copied, oldest, now, s.table)
}

func (r *realtime) retract(ctx context.Context, tx *transaction, _ *Feed, b Bucket) (residue, error) {
	for _, s := range r.stages {
		if _, err := s.lock(ctx, tx); err != nil {
			return residue{}, err
		}
		if err := tx.bulk().exec(ctx, fmt.Sprintf("DELETE FROM %s WHERE bucket_id = %d", r.dialect.Table(s.table), b.ID)); err != nil {
			return residue{}, err
		}
	}
	return residue{}, nil
}

// verify counts the freshest view as it would a fact. It looks twice, since a plain read in Db2 can straddle a move.
func (r *realtime) verify(ctx context.Context, read sqlRunner, deliverer int64) ([]string, error) {
	first, err := verifyCounts(ctx, read, r.stages[0].View, deliverer)
	if err != nil || len(first) == 0 {
		return nil, err
	}
	second, err := verifyCounts(ctx, read, r.stages[0].View, deliverer)
	return slices.DeleteFunc(second, func(mismatch string) bool { return !slices.Contains(first, mismatch) }), err
}

func (*realtime) prune(context.Context, *transaction, int64) error { return nil }

// notePaces says when the oldest waiting bucket of each deliverer falls due, where a first stage's interval holds it back.
func (s *Store) notePaces(ctx context.Context, status *FeedStatus) error {
	if !slices.ContainsFunc(status.Deliverers, func(d DelivererStatus) bool { return d.Kind == string(schema.KindRealtime) }) {
		return nil
	}
	feed, err := s.readFeed(ctx, s.read, status.Feed)
	if _, newer := errors.AsType[*RefusalError](err); newer { // the rest of the status still holds
		return nil
	}
	if err != nil {
		return err
	}
	for i := range status.Deliverers {
		d := &status.Deliverers[i]
		for _, paced := range feed.deliverers {
			if paced.Realtime == nil || d.WaitingFrom.IsZero() || paced.Name != d.Name && int64(paced.Priority) >= d.Priority {
				continue
			}
			first := paced.Realtime.Stages[0]
			if due := first.LastRefresh(d.WaitingFrom, feed.Zone).Add(first.Every); due.After(d.DueAt) {
				d.DueAt = due
			}
		}
	}
	return nil
}
