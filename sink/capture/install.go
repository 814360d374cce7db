package capture

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/bucketgate/bucketgate/schema/value"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

// installPlan is the statements of an installation. No gateway reads the queue until the last has run.
type installPlan struct {
	triggers []string
	rows     []string // queue those that the table had when the triggers were made
	record   string
}

// Plan returns the statements of Install, to be run as one transaction. It changes nothing.
func (c *Table) Plan(ctx context.Context, existingRows bool) ([]string, error) {
	plan, err := c.plan(ctx, existingRows)
	if err != nil {
		return nil, err
	}
	return append(slices.Concat(plan.triggers, plan.rows), plan.record), nil
}

// Install makes the queue and the triggers, or brings them up to the feed and keeps the entries. With existingRows it
// queues the table's rows as inserts, ahead of every change, and returns how many they are.
func (c *Table) Install(ctx context.Context, existingRows bool) (queued int64, err error) {
	plan, err := c.plan(ctx, existingRows)
	if err != nil {
		return 0, err
	}
	finish := func(r sqldb.Runner) (err error) {
		for _, statement := range plan.rows {
			if queued, err = r.Bulk().Change(ctx, statement); err != nil {
				return err
			}
		}
		return r.Exec(ctx, plan.record)
	}
	if existingRows && c.traits.Snapshots {
		err = c.installBeside(ctx, plan.triggers, finish)
	} else {
		err = c.alter(ctx, plan.triggers, func(tx *sqldb.Tx) error { return finish(tx.Runner) })
	}
	return queued, err
}

// installBeside holds the table's writers up only while it makes the triggers. Meanwhile it takes a snapshot, which
// so has every change that the triggers will not see and no other, and afterwards it finishes in that snapshot.
func (c *Table) installBeside(ctx context.Context, triggers []string, finish func(sqldb.Runner) error) error {
	return c.store.Snapshot(ctx, func(r sqldb.Runner) error {
		takeSnapshot := func(*sqldb.Tx) error { return r.One(ctx, r.Dialect.Now(), nil, new(time.Time)) }
		if err := c.alter(ctx, triggers, takeSnapshot); err != nil {
			return err
		}
		if err := finish(r); err != nil {
			return fmt.Errorf("queue the existing rows: %w; the triggers are in place, so install again or remove them", err)
		}
		return nil
	})
}

// alter runs statements that lock the application's table, and then more if there is any.
func (c *Table) alter(ctx context.Context, statements []string, more func(*sqldb.Tx) error) error {
	err := c.store.Transact(ctx, sqldb.ForApplicationDDL, func(tx *sqldb.Tx) error {
		if err := tx.ExecAll(ctx, statements); err != nil || more == nil {
			return err
		}
		return more(tx)
	})
	if sqldb.HasFault(err, dialect.LockTimeout) {
		return fmt.Errorf("a long transaction is using the table, and waiting for it would hold the application up; try again later: %w", err)
	}
	return err
}

func (c *Table) plan(ctx context.Context, existingRows bool) (plan installPlan, err error) {
	in, err := c.installation(ctx)
	if err == nil {
		err = c.checkTable(in)
	}
	if err != nil {
		return plan, err
	}
	if existingRows && in.id != 0 {
		return plan, setupErrorf("its changes are captured already, so its rows would arrive twice; first run `bucketgate capture remove %s`", c.feed.Name)
	}
	fields := append(in.fields, c.unqueued(in)...)
	capture, err := c.design(ctx, fields)
	if err != nil {
		return plan, err
	}
	d := c.store.Dialect
	var key []string
	for _, column := range capture.Key {
		key = append(key, column.Name)
	}
	// The partitions are recorded as they are now, so that a change before the plan has run is a miss too.
	found, err := c.inspect(ctx, in)
	if err != nil {
		return plan, err
	}
	var tables []string
	if in.id == 0 {
		var now time.Time
		if err := c.store.Read.One(ctx, d.Now(), nil, &now); err != nil {
			return plan, err
		}
		// Numbers that start at the time rise from one installation to the next.
		first := now.UnixMicro()
		if existingRows {
			plan.rows = []string{d.Capturer.QueueRows(capture, first, now)}
		}
		plan.record = fmt.Sprintf("INSERT INTO %s (format_version, installation, table_name, fields, key_columns, partitions, ack_count, settled_no)\n"+
			"  VALUES (%d, %d, %s, %s, %s, %s, 0, 0)", d.Table(c.record), captureVersion, first, dialect.Literal(c.source.String()),
			listLiteral(fields), listLiteral(key), partitionsLiteral(found.partitions))
		tables, err = c.createTables(ctx, capture, first)
	} else {
		if plan.record, err = c.updateRecord(ctx, in, fields, key, found); err != nil {
			return plan, err
		}
		tables, err = c.widenTables(ctx, capture, len(fields)-len(in.fields))
	}
	if err != nil {
		return plan, err
	}
	triggers, err := sqldb.Ask(ctx, c.store.Read, d.Capturer.CreateTriggers, capture)
	plan.triggers = slices.Concat(d.Capturer.KeepWritersOut(capture.Table), tables, triggers)
	return plan, err
}

// updateRecord spells the change of an installation. It keeps a miss that the new triggers would hide.
func (c *Table) updateRecord(ctx context.Context, in installation, fields, key []string, found inspection) (string, error) {
	d := c.store.Dialect
	update := fmt.Sprintf("UPDATE %s SET fields = %s, key_columns = %s", d.Table(c.record), listLiteral(fields), listLiteral(key))
	if found.partitions != nil {
		update += ", partitions = " + partitionsLiteral(found.partitions)
	}
	if found.miss != "" {
		update += ", missed = " + dialect.Literal(found.miss)
	}
	if len(fields) == len(in.fields) {
		return update, nil
	}
	stillNarrow, err := c.hasNarrowEntries(ctx, in)
	if !stillNarrow {
		update += fmt.Sprintf(", narrow_fields = %d", len(in.fields))
	}
	update += ", widened_no = (SELECT MAX(change_no) FROM " + d.Table(c.queue) + ")"
	return update + ", reader = NULL, read_until = NULL", err // it would not read the new columns
}

// listLiteral spells names as a JSON array, in SQL.
func listLiteral(names []string) string {
	listed, _ := json.Marshal(append([]string{}, names...)) // texts always can be
	return dialect.Literal(string(listed))
}

// valueColumn names the queue's column for a field, by its place. A table's own names could clash with the others.
func valueColumn(field int) string { return "value_" + strconv.Itoa(field+1) }

// design holds the feed against the table. A field that only an earlier feed file read may be gone from it.
func (c *Table) design(ctx context.Context, fields []string) (capture dialect.Capture, err error) {
	capture.Queue = c.queue
	if capture.Table, err = c.describe(ctx); err != nil {
		return capture, err
	}
	if len(capture.Table.Columns) == 0 {
		return capture, setupErrorf("the database has no table %s", capture.Table.Name)
	}
	for _, field := range slices.Concat(c.feed.Fields(), c.source.Key) {
		switch column, found := c.find(capture.Table, field); {
		case !found:
			return capture, setupErrorf("it has no column %q; it has %s", field,
				dialect.List(capture.Table.Columns, func(c dialect.SourceColumn) string { return c.Name }))
		case column.Unfit != "":
			return capture, setupErrorf("its column %q is a %s, which cannot be captured; leave it out of the feed", field, column.Unfit)
		}
	}
	for i, field := range fields {
		if column, found := c.find(capture.Table, field); found {
			column.Queued.Name = valueColumn(i)
			capture.Values = append(capture.Values, column)
		}
	}
	capture.Key = c.keyColumns(capture.Table)
	return capture, c.checkDeferrable(ctx, capture.Table)
}

// createTables first drops what an installation that was cut short has left, which nobody has read.
func (c *Table) createTables(ctx context.Context, capture dialect.Capture, first int64) ([]string, error) {
	d := c.store.Dialect
	leftovers, err := c.dropTables(ctx)
	if err != nil {
		return nil, err
	}
	queue := dialect.Table{Name: c.queue, PrimaryKey: []string{dialect.ChangeNoColumn}, Columns: slices.Concat(
		[]dialect.Column{{Name: dialect.ChangeNoColumn, Type: layout.Number, NotNull: true, Identity: true}},
		layout.Required(layout.Word, dialect.OperationColumn), layout.Required(layout.Timestamp, dialect.ChangedAtColumn),
	)}
	if c.traits.WholeRows {
		queue.Columns = append(queue.Columns, layout.Required(layout.Long, dialect.WholeRowColumn)...)
	}
	for _, v := range capture.Values {
		queue.Columns = append(queue.Columns, v.Queued)
	}
	queueStatements, err := d.Capturer.CreateQueue(queue, first)
	if err != nil {
		return nil, &sqldb.SetupError{Err: err}
	}
	recordStatements, err := d.CreateTable(dialect.Table{Name: c.record, PrimaryKey: []string{"format_version"}, Columns: slices.Concat(
		layout.Required(layout.Number, "format_version, installation"), layout.Required(value.Type{Kind: value.Text, Length: 300}, "table_name"),
		layout.Required(layout.Long, "fields"), layout.Optional(layout.Word, "reader"), layout.Optional(layout.Timestamp, "read_until"), layout.Required(layout.Number, "ack_count, settled_no"),
		laterColumns,
	)})
	return slices.Concat(leftovers, queueStatements, recordStatements), err
}

// widenTables adds the queue's columns for the last values, and those that the record lacks.
func (c *Table) widenTables(ctx context.Context, capture dialect.Capture, added int) (all []string, _ error) {
	columns, err := sqldb.ColumnNames(ctx, c.store.Read, c.record)
	if err != nil {
		return nil, err
	}
	for _, column := range laterColumns {
		if containsFold(columns, column.Name) {
			continue
		}
		statements, err := c.store.Dialect.AddColumn(c.record, column)
		if err != nil {
			return nil, err
		}
		all = append(all, statements...)
	}
	for _, value := range capture.Values[len(capture.Values)-added:] {
		statements, err := c.store.Dialect.AddColumn(c.queue, value.Queued)
		if err != nil {
			return nil, &sqldb.SetupError{Err: err}
		}
		all = append(all, statements...)
	}
	return all, nil
}

func (c *Table) dropTables(ctx context.Context) (statements []string, err error) {
	for _, table := range []string{c.queue, c.record} {
		if exists, err := c.exists(ctx, table); err != nil {
			return nil, err
		} else if exists {
			statements = append(statements, "DROP TABLE "+c.store.Dialect.Table(table))
		}
	}
	return statements, nil
}

// Remove drops the triggers, and returns how many entries were left to load. It drops the queue too if there are
// none, or if they are to be discarded.
func (c *Table) Remove(ctx context.Context, discard bool) (left int64, err error) {
	triggers, err := sqldb.Ask(ctx, c.store.Read, c.store.Dialect.Capturer.DropTriggers, c.queue)
	if err == nil {
		err = c.alter(ctx, triggers, nil)
	}
	if err != nil {
		return 0, err
	}
	in, err := c.installation(ctx)
	if err == nil && in.id != 0 {
		left, err = c.count(ctx, in)
	}
	if err != nil || left > 0 && !discard {
		return left, err
	}
	tables, err := c.dropTables(ctx)
	if err != nil {
		return left, err
	}
	return left, c.store.Transact(ctx, sqldb.ForControlRows, func(tx *sqldb.Tx) error { return tx.ExecAll(ctx, tables) })
}
