package dimension

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/value"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/control/action"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/target"
)

// forgottenTable lists the attributes that must stay NULL. It names a member by the surrogate key of one of its rows,
// because a business key may itself be personal.
var forgottenTable = dialect.Table{
	Name: "ctrl_forgotten", PrimaryKey: []string{"dimension_name", "attribute_name", "surrogate_key"},
	Columns: slices.Concat(
		layout.Required(layout.Name, "dimension_name, attribute_name"), layout.Required(layout.Number, "surrogate_key"),
	),
}

// Forgetting asks for some attributes of one member to be blanked for good.
type Forgetting struct {
	Feed       *control.Feed // a feed that gives the dimension its attributes
	Dimension  schema.Dimension
	Key        value.Row // a value for each column of the dimension's key
	Attributes []string
	Author     action.Author
}

// Forget blanks the attributes in all of a member's versions, in the dimension's log and in the facts that have copied
// them, and records that. Later events do not fill them again.
func Forget(ctx context.Context, f Forgetting, bind target.Binder) error {
	s := f.Feed.Store
	return s.Transact(ctx, sqldb.ForSchemaChange, func(tx *sqldb.Tx) error {
		t := newTable(tx.Dialect, f.Feed.Feed, f.Dimension)
		if err := control.LockLedger(ctx, tx, f.Feed.Name); err != nil {
			return err
		}
		if err := tx.Lock(ctx, t.Name); err != nil {
			return err
		}
		member, err := t.pin(ctx, tx, f.Key)
		if err != nil {
			return err
		}
		for _, attribute := range f.Attributes {
			if err := t.forget(ctx, tx, member, attribute); err != nil {
				return err
			}
		}
		feeds, err := eventLog{table: t}.referringFeeds(ctx, tx.Runner, f.Feed)
		if err != nil {
			return err
		}
		change := Change{dimension: t.Name, forgetting: true}
		for _, feed := range feeds {
			for _, d := range bind(feed) {
				if err := change.apply(ctx, tx, d, bind); err != nil {
					return fmt.Errorf("%s: %w", d.Name, err)
				}
			}
		}
		detail := fmt.Sprintf("%s of %s %d in %s", strings.Join(f.Attributes, ", "), t.Surrogate, member, t.Name)
		return action.Record(ctx, tx, f.Feed.Name, action.Action{Verb: action.Forgot, Detail: detail, Author: f.Author, At: s.Now()})
	})
}

// pin returns the surrogate key of a row of the member, and makes sure that this row is never deleted.
func (t *table) pin(ctx context.Context, tx *sqldb.Tx, key value.Row) (member int64, err error) {
	d := t.dialect
	var values sqldb.Args
	for i, c := range t.Key {
		values = append(values, d.Bind(c.Type, key[i]))
	}
	members, surrogate := d.Table(t.Name), d.Quote(t.Surrogate)
	query := fmt.Sprintf("SELECT MIN(%s) FROM %s WHERE %s", surrogate, members, t.each(t.key, "%[1]s = ?", " AND "))
	if err := tx.One(ctx, query, values, &member); err != nil {
		return 0, err
	}
	if member == unknownMember {
		return 0, sqldb.Refusal(t.Name + " has no member with that key; check the key, or wait until its bucket is delivered")
	}
	if !t.History {
		return member, nil
	}
	return member, tx.Exec(ctx, fmt.Sprintf("UPDATE %s SET %s = valid_from WHERE %s = %d AND %[2]s IS NULL",
		members, joinedAtColumn, surrogate, member))
}

func (t *table) forget(ctx context.Context, tx *sqldb.Tx, member int64, attribute string) error {
	d := t.dialect
	for _, statement := range []string{
		"DELETE FROM ctrl_forgotten WHERE dimension_name = ? AND attribute_name = ? AND surrogate_key = ?",
		"INSERT INTO ctrl_forgotten (dimension_name, attribute_name, surrogate_key) VALUES (?, ?, ?)",
	} {
		if err := tx.Exec(ctx, statement, t.Name, attribute, member); err != nil {
			return err
		}
	}
	for _, table := range []string{t.Name, t.log.Name} {
		err := tx.Bulk().Exec(ctx, fmt.Sprintf("UPDATE %s SET %s = NULL WHERE (%s) IN (SELECT %s FROM %s o WHERE o.%s = %d)",
			d.Table(table), d.Quote(attribute), dialect.List(t.key, d.Quote), t.list("o", t.key),
			d.Table(t.Name), d.Quote(t.Surrogate), member))
		if err != nil {
			return err
		}
	}
	return nil
}

// forgottenAmong returns those of the columns that any member has forgotten.
func (t *table) forgottenAmong(ctx context.Context, r sqldb.Runner, columns []schema.Column) (names []string, err error) {
	for _, c := range columns {
		found, err := sqldb.Column[int64](ctx, r,
			"SELECT surrogate_key FROM ctrl_forgotten WHERE dimension_name = ? AND attribute_name = ? "+t.dialect.Limit(1),
			t.Name, c.Name)
		if err != nil {
			return nil, err
		}
		if len(found) > 0 {
			names = append(names, c.Name)
		}
	}
	return names, nil
}

// forgetters returns a FROM clause for the rows o that stand for the members which have forgotten an attribute.
func (t *table) forgetters(attribute string) string {
	d := t.dialect
	return fmt.Sprintf("ctrl_forgotten g JOIN %s o ON o.%s = g.surrogate_key AND g.dimension_name = %s AND g.attribute_name = %s",
		d.Table(t.Name), d.Quote(t.Surrogate), dialect.Literal(t.Name), dialect.Literal(attribute))
}

// blankEvents removes the forgotten attributes from the events that a bucket has just logged.
func (l eventLog) blankEvents(ctx context.Context, tx *sqldb.Tx, bucket int64) error {
	d := l.dialect
	attributes, err := l.forgottenAmong(ctx, tx.Runner, l.Attributes)
	for i := 0; err == nil && i < len(attributes); i++ {
		err = tx.Bulk().Exec(ctx, fmt.Sprintf("UPDATE %s AS l SET %s = NULL WHERE l.%s = %d AND EXISTS (SELECT 1 FROM %s WHERE %s)",
			d.Table(l.log.Name), d.Quote(attributes[i]), originColumn, bucket, l.forgetters(attributes[i]), l.sameKey("o", "l")))
	}
	return err
}

// blankCopies removes the forgotten attributes from a fact.
func (t *table) blankCopies(ctx context.Context, r sqldb.Runner, fact string) (spans []Span, err error) {
	d := t.dialect
	attributes, err := t.forgottenAmong(ctx, r, t.Copy)
	if err != nil {
		return nil, err
	}
	for _, attribute := range attributes {
		where := fmt.Sprintf("f.%s IS NOT NULL AND f.%s IN (SELECT v.%[2]s FROM %s JOIN %s v ON %s)",
			d.Quote(attribute), d.Quote(t.Surrogate), t.forgetters(attribute), d.Table(t.Name), t.sameKey("v", "o"))
		found, err := t.spans(ctx, r, fact, where, nil)
		if err != nil {
			return nil, err
		}
		if err := r.Exec(ctx, fmt.Sprintf("UPDATE %s AS f SET %s = NULL WHERE %s", fact, d.Quote(attribute), where)); err != nil {
			return nil, err
		}
		spans = append(spans, found...)
	}
	return spans, nil
}
