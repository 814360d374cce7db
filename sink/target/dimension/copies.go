package dimension

import (
	"context"
	"fmt"
	"slices"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

// loggedFromColumn is the time before which the log lacks a member's events, because release 0.1.0 kept only the latest.
// It is NULL for members that were first described later.
const loggedFromColumn = "bg_logged_from"

// copier builds the SQL for the attributes that a fact copies, which are those that were valid at its event time. With
// history, each version has those attributes. Without it, a member has only its latest ones, so older facts read the
// log.
type copier struct {
	*table
	logged []string // the log's columns; empty if the log is not to be read
}

// newCopier asks the database for the log's columns, because another feed may fill the dimension, or none yet.
func newCopier(ctx context.Context, r sqldb.Runner, t *table) (copier, error) {
	if t.History || len(t.Copy) == 0 {
		return copier{table: t}, nil
	}
	columns, err := control.RecordedColumns(ctx, r, t.log.Name)
	return copier{t, layout.Names(columns)}, err
}

// value returns the SQL for an attribute at the time at. member is the alias of the row that the fact refers to.
func (t copier) value(attribute, member, at string) string {
	d := t.dialect
	latest := member + "." + d.Quote(attribute)
	if !slices.Contains(t.logged, attribute) {
		return latest
	}
	events := func(alias string) string {
		return fmt.Sprintf("%s %s WHERE %s AND %[2]s.%[4]s > 0", d.Table(t.log.Name), alias, t.sameKey(alias, member), originColumn)
	}
	// A fact that is older than all events takes the first.
	instant := fmt.Sprintf(`COALESCE((SELECT m.bg_as_of FROM %[1]s AND m.bg_as_of <= %[2]s ORDER BY m.bg_as_of DESC %[3]s),
		(SELECT m.bg_as_of FROM %[1]s ORDER BY m.bg_as_of %[3]s))`, events("m"), at, d.Limit(1))
	// Several buckets may have an event at that instant. The last in its source wins, and then the last to arrive.
	overtaken := fmt.Sprintf("EXISTS (SELECT 1 FROM %s AND m.bg_as_of = l.bg_as_of AND %s AND m.%s > l.%[3]s)",
		events("m"), notBefore("m.", "l."), layout.SeqColumn)
	order := storedArrival("l") + " DESC"
	if slices.Contains(t.logged, schema.ChangeNoColumn) {
		order = "l." + schema.ChangeNoColumn + " DESC NULLS LAST, " + order
	}
	earlier := fmt.Sprintf("SELECT l.%s FROM %s AND l.bg_as_of = %s AND NOT %s ORDER BY %s %s",
		d.Quote(attribute), events("l"), instant, overtaken, order, d.Limit(1))
	return fmt.Sprintf("CASE WHEN %s.bg_as_of > %s THEN (%s) ELSE %s END", member, at, earlier, latest)
}

// corrected is like value, for a fact that already has a copy. That copy stays if the log lacks the events of the
// fact's time.
func (t copier) corrected(attribute, member, at, stored string) string {
	if !slices.Contains(t.logged, attribute) {
		return t.value(attribute, member, at)
	}
	return fmt.Sprintf("CASE WHEN %s.%s > %s AND %s IS NOT NULL THEN %[4]s ELSE %s END",
		member, loggedFromColumn, at, stored, t.value(attribute, member, at))
}
