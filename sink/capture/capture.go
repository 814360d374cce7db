// Package capture captures the changes to an application's table, through triggers and a queue table in that
// application's database. It is the database side of the table source, and never touches the warehouse.
package capture

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/value"
	"github.com/bucketgate/bucketgate/sink"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

const (
	// captureVersion is the version of the tables and triggers in an application's database.
	captureVersion = 1
	// countedEntries is how far a backlog is counted. Beyond it, the entries' numbers give an estimate.
	countedEntries = 100_000
)

// laterColumns are those of the record that release 0.1.0 did not make. The next install adds them.
var laterColumns = slices.Concat(
	layout.Optional(value.Type{Kind: value.Text, Length: 2000}, "key_columns, missed"),
	layout.Optional(layout.Number, "widened_no, narrow_fields"), layout.Optional(layout.Long, "partitions"),
)

// Table is a feed's place in an application's database: triggers on a table, the queue that they fill, and
// one row that describes the installation. It is safe for concurrent use.
//
// What only an operator can mend is a *SetupError. No error quotes the database's URL.
type Table struct {
	store   *sqldb.Store
	release func() error
	traits  dialect.CaptureTraits
	feed    *schema.Feed
	source  *schema.TableSource

	queue, record string // the names of its two tables
}

// installation is the row that describes a capture.
type installation struct {
	id     int64 // the number of the first change, which is when it was made in microseconds
	table  string
	fields []string // of the queue's value columns, in order; none for whole rows
	key    []string // the columns whose change is queued as a delete and an insert; nil if release 0.1.0 made the triggers

	missed            string // what the last install found, until a gateway has told the warehouse
	recordsPartitions bool
	// The entries up to widenedNo were queued before fields were added, and have only the first narrowFields.
	widenedNo, narrowFields int64

	reader    string // the one that may take entries
	readUntil time.Time
	acks      int64 // how often entries were deleted, which goes back only if the database does
	settled   int64 // no entry up to this one is left, or can appear
}

// Open connects to nothing yet. The feed's source is a table.
func Open(databases []sink.Database, feed *schema.Feed) (*Table, error) {
	store, release, err := sqldb.OpenApplication(databases, string(feed.Source.Table.URL))
	if err != nil {
		return nil, err
	}
	return &Table{
		store: store, release: release, traits: store.Dialect.Capturer.CaptureTraits(), feed: feed, source: feed.Source.Table,
		queue: "bg_changes_" + feed.Name, record: "bg_capture_" + feed.Name,
	}, nil
}

// Close ends the connections.
func (c *Table) Close() error { return c.release() }

func setupErrorf(format string, values ...any) error {
	return &sqldb.SetupError{Err: fmt.Errorf(format, values...)}
}

// look runs reads so that they can do the application no harm: on SQLite without the write lock, and elsewhere at
// the isolation of Begin, since a serializable reader can make others' transactions fail.
func (c *Table) look(ctx context.Context, read func(r sqldb.Runner) error) error {
	if c.store.Dialect.Traits().SingleWriter {
		return read(c.store.Read)
	}
	return c.store.Transact(ctx, sqldb.ForControlRows, func(tx *sqldb.Tx) error {
		if err := tx.ExecAll(ctx, c.traits.BeginRead); err != nil {
			return err
		}
		return read(tx.Runner)
	})
}

func (c *Table) exists(ctx context.Context, table string) (bool, error) {
	names, err := sqldb.ColumnNames(ctx, c.store.Read, table)
	return len(names) > 0, err
}

// installation returns one whose id is zero if there is none.
func (c *Table) installation(ctx context.Context) (in installation, err error) {
	columns, err := sqldb.ColumnNames(ctx, c.store.Read, c.record)
	if err != nil || len(columns) == 0 {
		return in, err
	}
	d := c.store.Dialect
	var version int64
	var fields, key string
	selected := "format_version, installation, table_name, reader, read_until, ack_count, settled_no"
	dests := []any{&version, &in.id, &in.table, &in.reader, &in.readUntil, &in.acks, &in.settled}
	later := map[string]any{"key_columns": &key, "missed": &in.missed, "widened_no": &in.widenedNo, "narrow_fields": &in.narrowFields}
	for _, column := range laterColumns {
		if dest := later[column.Name]; dest != nil && containsFold(columns, column.Name) {
			selected, dests = selected+", "+column.Name, append(dests, dest)
		}
	}
	in.recordsPartitions = containsFold(columns, "partitions")
	query := "SELECT " + selected + ", " + d.Long("fields") + " FROM " + d.Table(c.record)
	dests = append(dests, &fields)
	err = c.look(ctx, func(r sqldb.Runner) error {
		return r.Each(ctx, query, nil, dests, func() error {
			if version != captureVersion {
				return setupErrorf("its triggers have version %d, and this Bucketgate knows version %d; upgrade it", version, captureVersion)
			}
			return errors.Join(json.Unmarshal([]byte(fields), &in.fields), json.Unmarshal([]byte(cmp.Or(key, "null")), &in.key))
		})
	})
	return in, err
}

// installed returns the installation, if it queues all that the feed reads.
func (c *Table) installed(ctx context.Context) (installation, error) {
	in, err := c.installation(ctx)
	if err != nil {
		return in, err
	}
	if in.id == 0 {
		return in, setupErrorf("its changes are not captured; run `bucketgate capture install %s`", c.feed.Name)
	}
	if missing := c.unqueued(in); len(missing) > 0 {
		return in, setupErrorf("its triggers do not capture %s; run `bucketgate capture install %s` again", strings.Join(missing, ", "), c.feed.Name)
	}
	if err := c.checkTable(in); err != nil {
		return in, err
	}
	return in, c.checkKey(ctx, in)
}

// readable is installed, if the entries can also be trusted to give the feed right rows.
func (c *Table) readable(ctx context.Context) (installation, error) {
	in, err := c.installed(ctx)
	if err != nil {
		return in, err
	}
	table, err := c.describe(ctx)
	if err != nil {
		return in, err
	}
	if err := c.checkDeferrable(ctx, table); err != nil {
		return in, err
	}
	if err := c.checkPartitionsRecorded(ctx, in); err != nil {
		return in, err
	}
	return in, c.checkNarrowEntries(ctx, in)
}

// hasNarrowEntries reports whether entries wait that lack some of the fields.
func (c *Table) hasNarrowEntries(ctx context.Context, in installation) (bool, error) {
	if in.widenedNo <= in.settled {
		return false, nil
	}
	var first int64
	err := c.look(ctx, func(r sqldb.Runner) error {
		return r.One(ctx, "SELECT MIN(change_no) FROM "+r.Dialect.Table(c.queue), nil, &first)
	})
	return first != 0 && first <= in.widenedNo, err
}

// checkNarrowEntries fails if a waiting entry would give NULL for a column whose value it never held.
func (c *Table) checkNarrowEntries(ctx context.Context, in installation) error {
	added := in.fields[min(int(in.narrowFields), len(in.fields)):]
	lacking := slices.DeleteFunc(c.feed.Fields(), func(field string) bool { return !slices.Contains(added, field) })
	if len(lacking) == 0 {
		return nil
	}
	if waiting, err := c.hasNarrowEntries(ctx, in); err != nil || !waiting {
		return err
	}
	return setupErrorf("changes are waiting that were queued before %s was captured, and they would arrive with NULL there; "+
		"first load them with the earlier feed file (`bucketgate run --drain`, or a gateway that still has it)", strings.Join(lacking, ", "))
}

// checkDeferrable fails if two rows can share a mirror's key for a moment, as when they swap it. The delete of one
// could then follow the insert of the other, and remove a member that the table has.
func (c *Table) checkDeferrable(ctx context.Context, table dialect.SourceTable) error {
	for _, deliverer := range c.feed.Deliverers {
		// Alone and without the filter, a mirror's fields are those of its key.
		alone := *c.feed
		alone.Deliverers, alone.Filter = []schema.Deliverer{deliverer}, nil
		key := alone.MirrorFields()
		if len(key) == 0 {
			continue
		}
		constraints, err := sqldb.Ask(ctx, c.store.Read, func(ctx context.Context, q dialect.Querier, key []string) ([]string, error) {
			return c.store.Dialect.Capturer.Deferrable(ctx, q, table, key)
		}, key)
		if err != nil {
			return err
		}
		if len(constraints) > 0 {
			return setupErrorf("%s mirrors it by %s, but the constraint %s is deferrable, so rows that swap that key would leave the mirror wrong; "+
				"make the constraint NOT DEFERRABLE, or key the dimension by other columns", deliverer.Name, strings.Join(key, ", "), constraints[0])
		}
	}
	return nil
}

// checkKey fails if the triggers would queue as an update what the feed must get as a delete and an insert.
func (c *Table) checkKey(ctx context.Context, in installation) error {
	needed := slices.Concat(c.source.Key, c.feed.MirrorFields())
	if in.key == nil && len(needed) > 0 {
		table, err := c.describe(ctx)
		if err != nil || len(table.Columns) == 0 { // Missed tells of a table that is gone
			return err
		}
		in.key = c.declaredKey(table)
	}
	if missing := slices.DeleteFunc(needed, func(field string) bool { return containsFold(in.key, field) }); len(missing) > 0 {
		return setupErrorf("its triggers do not queue a change of %s as a delete and an insert, as the feed's key, filter or dimension needs; "+
			"run `bucketgate capture install %s` again", strings.Join(missing, ", "), c.feed.Name)
	}
	return nil
}

// keyColumns are those whose change the feed must get as a delete and an insert.
func (c *Table) keyColumns(table dialect.SourceTable) []dialect.SourceColumn {
	return c.findAll(table, slices.Concat(c.declaredKey(table), c.feed.MirrorFields()))
}

// declaredKey is the source's key, or else the table's primary key.
func (c *Table) declaredKey(table dialect.SourceTable) (key []string) {
	if len(c.source.Key) > 0 {
		return c.source.Key
	}
	for _, column := range table.Columns {
		if column.Primary {
			key = append(key, column.Name)
		}
	}
	return key
}

func containsFold(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}

func (c *Table) checkTable(in installation) error {
	if in.id != 0 && in.table != c.source.String() {
		return setupErrorf("the feed's triggers were put on %s; first run `bucketgate capture remove %s`", in.table, c.feed.Name)
	}
	return nil
}

// unqueued lists the fields that the feed reads, and the queue has no column for.
func (c *Table) unqueued(in installation) []string {
	return slices.DeleteFunc(c.feed.Fields(), func(field string) bool { return c.traits.WholeRows || slices.Contains(in.fields, field) })
}

func (c *Table) describe(ctx context.Context) (dialect.SourceTable, error) {
	return sqldb.Ask(ctx, c.store.Read, func(ctx context.Context, q dialect.Querier, name string) (dialect.SourceTable, error) {
		return c.store.Dialect.Capturer.Describe(ctx, q, c.source.Schema, name)
	}, c.source.Name)
}

// find returns the column that a feed's field names. Only in a whole row does letter case count.
func (c *Table) find(table dialect.SourceTable, field string) (dialect.SourceColumn, bool) {
	i := slices.IndexFunc(table.Columns, func(column dialect.SourceColumn) bool {
		return column.Name == field || !c.traits.WholeRows && strings.EqualFold(column.Name, field)
	})
	if i < 0 {
		return dialect.SourceColumn{}, false
	}
	return table.Columns[i], true
}

// findAll returns each column once, and leaves out the fields that the table lacks.
func (c *Table) findAll(table dialect.SourceTable, fields []string) (columns []dialect.SourceColumn) {
	for _, field := range fields {
		if column, found := c.find(table, field); found && !slices.Contains(columns, column) {
			columns = append(columns, column)
		}
	}
	return columns
}

// Check fails unless the feed can be read, and warns of what the application has changed since the triggers were made.
func (c *Table) Check(ctx context.Context) (warnings []string, err error) {
	if _, err := c.readable(ctx); err != nil {
		return nil, err
	}
	if missed, err := c.Missed(ctx); err != nil {
		return nil, err
	} else if missed != "" {
		return []string{missed}, nil
	}
	table, err := c.describe(ctx)
	if err != nil {
		return nil, err
	}
	for _, field := range c.feed.Fields() {
		if _, found := c.find(table, field); !found {
			warnings = append(warnings, fmt.Sprintf("the feed reads the column %q, which %s does not have", field, c.source))
		}
	}
	return warnings, nil
}

// Backlog counts the entries that are not deleted yet.
func (c *Table) Backlog(ctx context.Context) (int64, error) {
	in, err := c.installed(ctx)
	if err != nil {
		return 0, err
	}
	return c.count(ctx, in)
}

func (c *Table) count(ctx context.Context, in installation) (entries int64, err error) {
	d := c.store.Dialect
	err = c.look(ctx, func(r sqldb.Runner) error {
		var counted, last int64
		err := r.One(ctx, fmt.Sprintf("SELECT COUNT(*), MAX(change_no) FROM (SELECT change_no FROM %s WHERE change_no > ? ORDER BY change_no %s) e",
			d.Table(c.queue), d.Limit(countedEntries)), sqldb.Args{in.settled}, &entries, &counted)
		if err != nil || entries < countedEntries {
			return err
		}
		err = r.One(ctx, "SELECT MAX(change_no) FROM "+d.Table(c.queue), nil, &last)
		entries += max(last-counted, 0)
		return err
	})
	return entries, err
}
