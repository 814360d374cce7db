// Package dimension fills a dimension from a bucket, with or without history, and finds the members that a fact refers
// to.
package dimension

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/control/bucketlog"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/target"
)

const (
	// unknownMember stands for every business key with a NULL in it, so that a join loses no fact.
	unknownMember = 0
	// asOfColumn is the time of the event that attributes came from, and originColumn is its bucket.
	asOfColumn   = "bg_as_of"
	originColumn = "bg_bucket_id"
)

// dimension fills a table of members from a bucket's rows. It is the target of the kind dimension, and a fact has one
// for each of its own. Its queries call the stored rows o, and the new ones n.
type dimension struct {
	schema.Dimension
	dialect   dialect.Dialect
	feed      string
	eventTime string
	members   layout.Table
	log       layout.Table // if these rows describe members
	key       []string
	state     []string // what an event says of its member: the attributes, and when it was deleted
	clock     []string // what orders a member's events, ahead of their order in the source
	origin    []string // where and when an event is from
}

func New(d dialect.Dialect, feed *schema.Feed, deliverer *schema.Deliverer) target.Target {
	return newDimension(d, feed, *deliverer.Dimension)
}

func newDimension(d dialect.Dialect, feed *schema.Feed, spec schema.Dimension) *dimension {
	key, state, order := layout.Keys(spec.Key, "a business key"), layout.Plain(spec.Attributes), layout.Optional(layout.Timestamp, asOfColumn)
	if spec.Operation != "" {
		state = append(state, dialect.Column{Name: schema.DeletedAtColumn, Type: layout.Timestamp, Meaning: "the time of a delete"})
		order = append(order, layout.Optional(layout.Number, schema.ChangeNoColumn)...)
	}
	provenance := slices.Concat(order, layout.Optional(layout.Number, originColumn), layout.OrderColumns)
	dim := &dimension{
		Dimension: spec, dialect: d, feed: feed.Name, eventTime: feed.Columns[feed.EventTime].Name,
		key: layout.Names(key), state: layout.Names(state), clock: layout.Names(order), origin: layout.Names(provenance),
	}
	// The time of loading says nothing of the source's order, since a redelivered message gets a later one.
	if feed.Columns[feed.EventTime].IsLoadTime() && spec.Operation == "" && !spec.History {
		dim.clock = nil
	}
	surrogate := dialect.Column{Name: spec.Surrogate, Type: layout.Number, NotNull: true, Identity: true, Meaning: layout.KeyPrefix + "the surrogate"}
	members := dialect.Table{
		Name: spec.Name, PrimaryKey: []string{spec.Surrogate}, Unique: dim.key,
		Columns: slices.Concat([]dialect.Column{surrogate}, key, state),
	}
	if !spec.Describes() { // the feed that gives these attributes may not have run yet
		members.Columns = append(members.Columns, layout.Plain(spec.Copy)...)
	}
	switch {
	case spec.History:
		members.Columns = append(members.Columns, versionColumns...)
		members.Unique = slices.Concat(dim.key, []string{schema.ValidFromColumn})
		members.Indexes = [][]string{slices.Concat(dim.key, []string{schema.ValidToColumn})}
	case spec.Describes():
		members.Columns = append(members.Columns, provenance...)
	}
	dim.members = layout.Table{Table: members, Seed: []string{
		fmt.Sprintf("INSERT INTO %s (%s) VALUES (%d)", d.Table(spec.Name), d.Quote(spec.Surrogate), unknownMember),
		control.AddCounter(spec.Name),
	}}
	dim.log = dim.newLog(slices.Concat(key, state, provenance))
	return dim
}

func (dim *dimension) Tables() []layout.Table {
	if dim.Describes() {
		return []layout.Table{dim.members, dim.log}
	}
	return []layout.Table{dim.members}
}

func (*dimension) Prepare(context.Context, target.Staged) error { return nil }

// Write gives every key of a bucket a member, and touches no other member.
// The dimension stays locked until the transaction ends.
func (dim *dimension) Write(ctx context.Context, tx *sqldb.Tx, rows target.Staged) error {
	if err := tx.Lock(ctx, dim.Name); err != nil {
		return err
	}
	if !dim.Describes() {
		return dim.addPlaceholders(ctx, tx, rows)
	}
	return dim.replaceEvents(ctx, tx, rows.Bucket.ID, dim.eventsToLog(rows))
}

// Retract leaves the bucket's events to write, or else to withdrawEvents. To withdraw them here would make a replay
// remove versions, and add them again under other surrogates.
func (dim *dimension) Retract(context.Context, *sqldb.Tx, *control.Feed, bucketlog.Bucket) (target.Residue, error) {
	return Joined{dim}.Residue(), nil
}

// addPlaceholders adds the new keys, as members without attributes.
func (dim *dimension) addPlaceholders(ctx context.Context, tx *sqldb.Tx, rows target.Staged) error {
	d := dim.dialect
	columns, values, known := dim.key, dim.list("s", dim.key), dim.sameKey("o", "n")
	if dim.History {
		columns = slices.Concat(columns, []string{joinedAtColumn})
		values += fmt.Sprintf(", MIN(s.%s) AS %s", d.Quote(dim.eventTime), joinedAtColumn)
		known += " AND o.valid_to IS NULL"
	}
	return dim.insert(ctx, tx, dim.Name, columns, fmt.Sprintf("(SELECT %s FROM %s WHERE %s GROUP BY %s) n LEFT JOIN %s o ON %s WHERE o.%s IS NULL",
		values, rows.From(), dim.knownKey(), dim.list("s", dim.key), d.Table(dim.Name), known, d.Quote(dim.Surrogate)))
}

// events selects a bucket's events for every deliverer of the feed that describes the dimension. They replace all that
// the bucket gave before, so one deliverer's alone would undo those of another.
func (dim *dimension) events(rows target.Staged) string {
	var selects []string
	for _, d := range rows.Feed.Feed.Deliverers {
		if !slices.ContainsFunc(d.Described(), func(other schema.Dimension) bool { return other.Name == dim.Name }) {
			continue
		}
		rows.Grain, rows.Record = d.Grain, d.Record
		if its := dim.eventsOf(rows); !slices.Contains(selects, its) {
			selects = append(selects, its)
		}
	}
	return strings.Join(selects, " UNION ALL ")
}

// eventsOf selects what each of some rows says of its member, and when.
func (dim *dimension) eventsOf(rows target.Staged) string {
	d := dim.dialect
	values := dim.list("s", slices.Concat(dim.key, dim.state[:len(dim.Attributes)], receiptColumns, []string{layout.LineColumn}))
	asOf := "s." + d.Quote(dim.eventTime)
	if dim.Operation != "" {
		// A row's own time need not move with a change, and a delete carries the old one. Only buckets that were
		// staged before the feed had a dimension lack the time of the change.
		asOf = fmt.Sprintf("COALESCE(s.%s, %s)", schema.ChangedAtColumn, asOf)
		values += fmt.Sprintf(", CASE WHEN s.%s = 'delete' THEN %s END AS %s, s.%s", d.Quote(dim.Operation), asOf, schema.DeletedAtColumn, schema.ChangeNoColumn)
	}
	return fmt.Sprintf("SELECT %s, %s AS %s, s.bucket_id AS %s, %s AS %s FROM %s WHERE %s",
		values, asOf, asOfColumn, originColumn, stagedArrival(), layout.ArrivalColumn, rows.From(), dim.knownKey())
}

// insert adds the rows n of a FROM clause to a table.
func (dim *dimension) insert(ctx context.Context, tx *sqldb.Tx, table string, columns []string, from string) error {
	d := dim.dialect
	return tx.Bulk().Exec(ctx, fmt.Sprintf("INSERT INTO %s (%s) SELECT %s FROM %s", d.Table(table), dialect.List(columns, d.Quote), dim.list("n", columns), from))
}

// merge writes the rows n of a FROM clause over the members that have the same unique columns, and adds the others.
func (dim *dimension) merge(ctx context.Context, tx *sqldb.Tx, unique, updated []string, from string) (changed int64, err error) {
	m := dialect.Merge{Table: dim.members.Table, Columns: slices.Concat(unique, updated), Update: layout.Overwriting(dim.dialect, updated)}
	m.Table.Unique, m.Source = unique, "SELECT "+dim.list("n", m.Columns)+" FROM "+from
	return tx.Bulk().Change(ctx, dim.dialect.Merge(m))
}

func (dim *dimension) list(alias string, names []string) string {
	return layout.Qualified(dim.dialect, alias, names)
}

func (dim *dimension) knownKey() string { return dim.each(dim.key, "s.%[1]s IS NOT NULL", " AND ") }

func (dim *dimension) sameKey(a, b string) string {
	return dim.each(dim.key, a+".%[1]s = "+b+".%[1]s", " AND ")
}

// each spells a form for each of some columns.
func (dim *dimension) each(names []string, form, between string) string {
	parts := make([]string, len(names))
	for i, name := range names {
		parts[i] = fmt.Sprintf(form, dim.dialect.Quote(name))
	}
	return strings.Join(parts, between)
}
