package sink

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
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

const (
	// captureVersion is the version of the tables and triggers in an application's database.
	captureVersion = 1
	// countedEntries is how far a backlog is counted. Beyond it, the entries' numbers give an estimate.
	countedEntries = 100_000
)

// keyColumn holds installation.key. A record that release 0.1.0 made lacks it until the next install.
var keyColumn = optional(schema.Type{Kind: schema.Text, Length: 2000}, "key_columns")[0]

// Capture is a feed's place in an application's database: triggers on a table, the queue that they fill, and
// one row that describes the installation. It is safe for concurrent use.
//
// What only an operator can mend is a *SetupError. No error quotes the database's URL.
type Capture struct {
	store   *Store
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

	reader    string // the one that may take entries
	readUntil time.Time
	acks      int64 // how often entries were deleted, which goes back only if the database does
	settled   int64 // no entry up to this one is left, or can appear
}

// OpenCapture connects to nothing yet. The feed's source is a table.
func OpenCapture(databases []Database, feed *schema.Feed) (*Capture, error) {
	store, release, err := openApplication(databases, string(feed.Source.Table.URL))
	if err != nil {
		return nil, err
	}
	return &Capture{
		store: store, release: release, traits: store.dialect.CaptureTraits(), feed: feed, source: feed.Source.Table,
		queue: "bg_changes_" + feed.Name, record: "bg_capture_" + feed.Name,
	}, nil
}

// Close ends the connections.
func (c *Capture) Close() error { return c.release() }

func setupErrorf(format string, values ...any) error {
	return &SetupError{fmt.Errorf(format, values...)}
}

// look runs reads so that they can do the application no harm: on SQLite without the write lock, and elsewhere at
// the isolation of Begin, since a serializable reader can make others' transactions fail.
func (c *Capture) look(ctx context.Context, read func(r sqlRunner) error) error {
	if c.store.dialect.Traits().SingleWriter {
		return read(c.store.read)
	}
	return c.store.transact(ctx, patient, func(tx *transaction) error {
		if err := tx.execAll(ctx, c.traits.BeginRead); err != nil {
			return err
		}
		return read(tx.sqlRunner)
	})
}

func (c *Capture) exists(ctx context.Context, table string) (bool, error) {
	names, err := columnNames(ctx, c.store.read, table)
	return len(names) > 0, err
}

// installation returns one whose id is zero if there is none.
func (c *Capture) installation(ctx context.Context) (in installation, err error) {
	columns, err := columnNames(ctx, c.store.read, c.record)
	if err != nil || len(columns) == 0 {
		return in, err
	}
	d := c.store.dialect
	var version int64
	var fields, key string
	selected := "format_version, installation, table_name, reader, read_until, ack_count, settled_no"
	dests := []any{&version, &in.id, &in.table, &in.reader, &in.readUntil, &in.acks, &in.settled}
	if containsFold(columns, keyColumn.Name) {
		selected, dests = selected+", "+keyColumn.Name, append(dests, &key)
	}
	query := "SELECT " + selected + ", " + d.Long("fields") + " FROM " + d.Table(c.record)
	dests = append(dests, &fields)
	err = c.look(ctx, func(r sqlRunner) error {
		return r.each(ctx, query, nil, dests, func() error {
			if version != captureVersion {
				return setupErrorf("its triggers have version %d, and this Bucketgate knows version %d; upgrade it", version, captureVersion)
			}
			return errors.Join(json.Unmarshal([]byte(fields), &in.fields), json.Unmarshal([]byte(cmp.Or(key, "null")), &in.key))
		})
	})
	return in, err
}

// installed returns the installation, if it queues all that the feed reads.
func (c *Capture) installed(ctx context.Context) (installation, error) {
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

// checkKey fails if the triggers would queue as an update what the feed must get as a delete and an insert.
func (c *Capture) checkKey(ctx context.Context, in installation) error {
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

// declaredKey is the source's key, or else the table's primary key.
func (c *Capture) declaredKey(table dialect.SourceTable) (key []string) {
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

func (c *Capture) checkTable(in installation) error {
	if in.id != 0 && in.table != c.source.String() {
		return setupErrorf("the feed's triggers were put on %s; first run `bucketgate capture remove %s`", in.table, c.feed.Name)
	}
	return nil
}

// unqueued lists the fields that the feed reads, and the queue has no column for.
func (c *Capture) unqueued(in installation) []string {
	return slices.DeleteFunc(c.feed.Fields(), func(field string) bool { return c.traits.WholeRows || slices.Contains(in.fields, field) })
}

func (c *Capture) describe(ctx context.Context) (dialect.SourceTable, error) {
	return ask(ctx, c.store.read, func(ctx context.Context, q dialect.Querier, name string) (dialect.SourceTable, error) {
		return c.store.dialect.Describe(ctx, q, c.source.Schema, name)
	}, c.source.Name)
}

// find returns the column that a feed's field names. Only in a whole row does letter case count.
func (c *Capture) find(table dialect.SourceTable, field string) (dialect.SourceColumn, bool) {
	i := slices.IndexFunc(table.Columns, func(column dialect.SourceColumn) bool {
		return column.Name == field || !c.traits.WholeRows && strings.EqualFold(column.Name, field)
	})
	if i < 0 {
		return dialect.SourceColumn{}, false
	}
	return table.Columns[i], true
}

// Check fails unless the feed can be read, and warns of what the application has changed since the triggers were made.
func (c *Capture) Check(ctx context.Context) (warnings []string, err error) {
	if _, err := c.installed(ctx); err != nil {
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

// Missed says why the table's changes do not reach the queue, or nothing if they do.
func (c *Capture) Missed(ctx context.Context) (string, error) {
	triggers, err := ask(ctx, c.store.read, c.store.dialect.Triggers, c.queue)
	if err != nil || len(triggers) >= c.traits.Triggers {
		return "", err
	}
	return fmt.Sprintf("the triggers on %s are gone or disabled, so its changes are being missed; run `bucketgate capture install %s`", c.source, c.feed.Name), nil
}

// Backlog counts the entries that are not deleted yet.
func (c *Capture) Backlog(ctx context.Context) (int64, error) {
	in, err := c.installed(ctx)
	if err != nil {
		return 0, err
	}
	return c.count(ctx, in)
}

func (c *Capture) count(ctx context.Context, in installation) (entries int64, err error) {
	d := c.store.dialect
	err = c.look(ctx, func(r sqlRunner) error {
		var counted, last int64
		err := r.one(ctx, fmt.Sprintf("SELECT COUNT(*), MAX(change_no) FROM (SELECT change_no FROM %s WHERE change_no > ? ORDER BY change_no %s) e",
			d.Table(c.queue), d.Limit(countedEntries)), args{in.settled}, &entries, &counted)
		if err != nil || entries < countedEntries {
			return err
		}
		err = r.one(ctx, "SELECT MAX(change_no) FROM "+d.Table(c.queue), nil, &last)
		entries += max(last-counted, 0)
		return err
	})
	return entries, err
}
