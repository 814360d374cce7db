package sink

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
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
	members   table
	log       table // if these rows describe members
	key       []string
	state     []string // what an event says of its member: the attributes, and when it was deleted
	clock     []string // what orders a member's events, ahead of their order in the source
	origin    []string // where and when an event is from
}

func newDimensionTarget(d dialect.Dialect, feed *schema.Feed, deliverer *schema.Deliverer) target {
	return newDimension(d, feed, *deliverer.Dimension)
}

func newDimension(d dialect.Dialect, feed *schema.Feed, spec schema.Dimension) *dimension {
	key, state, order := keyColumns(spec.Key, "a business key"), plainColumns(spec.Attributes), optional(timestampType, asOfColumn)
	if spec.Operation != "" {
		state = append(state, dialect.Column{Name: schema.DeletedAtColumn, Type: timestampType, Meaning: "the time of a delete"})
		order = append(order, optional(numberType, schema.ChangeNoColumn)...)
	}
	provenance := slices.Concat(order, optional(numberType, originColumn), orderColumns)
	dim := &dimension{
		Dimension: spec, dialect: d, feed: feed.Name, eventTime: feed.Columns[feed.EventTime].Name,
		key: namesOf(key), state: namesOf(state), clock: namesOf(order), origin: namesOf(provenance),
	}
	// The time of loading says nothing of the source's order, since a redelivered message gets a later one.
	if feed.Columns[feed.EventTime].IsLoadTime() && spec.Operation == "" && !spec.History {
		dim.clock = nil
	}
	surrogate := dialect.Column{Name: spec.Surrogate, Type: numberType, NotNull: true, Identity: true, Meaning: keyPrefix + "the surrogate"}
	members := dialect.Table{
		Name: spec.Name, PrimaryKey: []string{spec.Surrogate}, Unique: dim.key,
		Columns: slices.Concat([]dialect.Column{surrogate}, key, state),
	}
	if !spec.Describes() { // the feed that gives these attributes may not have run yet
		members.Columns = append(members.Columns, plainColumns(spec.Copy)...)
	}
	switch {
	case spec.History:
		members.Columns = append(members.Columns, versionColumns...)
		members.Unique = slices.Concat(dim.key, []string{schema.ValidFromColumn})
		members.Indexes = [][]string{slices.Concat(dim.key, []string{schema.ValidToColumn})}
	case spec.Describes():
		members.Columns = append(members.Columns, provenance...)
	}
	dim.members = table{Table: members, seed: []string{
		fmt.Sprintf("INSERT INTO %s (%s) VALUES (%d)", d.Table(spec.Name), d.Quote(spec.Surrogate), unknownMember),
		addCounter(spec.Name),
	}}
	dim.log = dim.newLog(slices.Concat(key, state, provenance))
	return dim
}

func (dim *dimension) tables() []table {
	if dim.Describes() {
		return []table{dim.members, dim.log}
	}
	return []table{dim.members}
}

func (*dimension) prepare(context.Context, staged) error { return nil }

// write gives every key of a bucket a member, and touches no other member.
// The dimension stays locked until the transaction ends.
func (dim *dimension) write(ctx context.Context, tx *transaction, rows staged) error {
	if err := tx.lock(ctx, dim.Name); err != nil {
		return err
	}
	if !dim.Describes() {
		return dim.addPlaceholders(ctx, tx, rows)
	}
	return dim.replaceEvents(ctx, tx, rows.bucket.ID, dim.eventsToLog(rows))
}

// retract leaves the bucket's events to write, or else to withdrawEvents. To withdraw them here would make a replay
// remove versions, and add them again under other surrogates.
func (dim *dimension) retract(context.Context, *transaction, *Feed, Bucket) (residue, error) {
	return factDimensions{dim}.residue(), nil
}

// addPlaceholders adds the new keys, as members without attributes.
func (dim *dimension) addPlaceholders(ctx context.Context, tx *transaction, rows staged) error {
	d := dim.dialect
	columns, values, known := dim.key, dim.list("s", dim.key), dim.sameKey("o", "n")
	if dim.History {
		columns = slices.Concat(columns, []string{joinedAtColumn})
		values += fmt.Sprintf(", MIN(s.%s) AS %s", d.Quote(dim.eventTime), joinedAtColumn)
		known += " AND o.valid_to IS NULL"
	}
	return dim.insert(ctx, tx, dim.Name, columns, fmt.Sprintf("(SELECT %s FROM %s WHERE %s GROUP BY %s) n LEFT JOIN %s o ON %s WHERE o.%s IS NULL",
		values, rows.from(), dim.knownKey(), dim.list("s", dim.key), d.Table(dim.Name), known, d.Quote(dim.Surrogate)))
}

// events selects a bucket's events for every deliverer of the feed that describes the dimension. They replace all that
// the bucket gave before, so one deliverer's alone would undo those of another.
func (dim *dimension) events(rows staged) string {
	var selects []string
	for _, d := range rows.feed.Feed.Deliverers {
		if !slices.ContainsFunc(d.Described(), func(other schema.Dimension) bool { return other.Name == dim.Name }) {
			continue
		}
		rows.grain, rows.record = d.Grain, d.Record
		if its := dim.eventsOf(rows); !slices.Contains(selects, its) {
			selects = append(selects, its)
		}
	}
	return strings.Join(selects, " UNION ALL ")
}

// eventsOf selects what each of some rows says of its member, and when.
func (dim *dimension) eventsOf(rows staged) string {
	d := dim.dialect
	values := dim.list("s", slices.Concat(dim.key, dim.state[:len(dim.Attributes)], receiptColumns, []string{lineColumn}))
	asOf := "s." + d.Quote(dim.eventTime)
	if dim.Operation != "" {
		// A row's own time need not move with a change, and a delete carries the old one. Only buckets that were
		// staged before the feed had a dimension lack the time of the change.
		asOf = fmt.Sprintf("COALESCE(s.%s, %s)", schema.ChangedAtColumn, asOf)
		values += fmt.Sprintf(", CASE WHEN s.%s = 'delete' THEN %s END AS %s, s.%s", d.Quote(dim.Operation), asOf, schema.DeletedAtColumn, schema.ChangeNoColumn)
	}
	return fmt.Sprintf("SELECT %s, %s AS %s, s.bucket_id AS %s, %s AS %s FROM %s WHERE %s",
		values, asOf, asOfColumn, originColumn, stagedArrival(), arrivalColumn, rows.from(), dim.knownKey())
}

// insert adds the rows n of a FROM clause to a table.
func (dim *dimension) insert(ctx context.Context, tx *transaction, table string, columns []string, from string) error {
	d := dim.dialect
	return tx.bulk().exec(ctx, fmt.Sprintf("INSERT INTO %s (%s) SELECT %s FROM %s", d.Table(table), dialect.List(columns, d.Quote), dim.list("n", columns), from))
}

// merge writes the rows n of a FROM clause over the members that have the same unique columns, and adds the others.
func (dim *dimension) merge(ctx context.Context, tx *transaction, unique, updated []string, from string) (changed int64, err error) {
	m := dialect.Merge{Table: dim.members.Table, Columns: slices.Concat(unique, updated), Update: overwriting(dim.dialect, updated)}
	m.Table.Unique, m.Source = unique, "SELECT "+dim.list("n", m.Columns)+" FROM "+from
	return tx.bulk().change(ctx, dim.dialect.Merge(m))
}

func (dim *dimension) list(alias string, names []string) string {
	return qualified(dim.dialect, alias, names)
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
