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
	// asOfColumn is the time of the event that a member's attributes came from.
	asOfColumn = "bg_as_of"
)

type dimension struct {
	schema.Dimension
	dialect         dialect.Dialect
	table           table
	key, attributes []string
	eventTime       string
}

func newDimension(d dialect.Dialect, spec schema.Dimension, eventTime string) dimension {
	key, attributes := keyColumns(spec.Key, "a business key"), plainColumns(spec.Attributes)
	dim := dimension{Dimension: spec, dialect: d, key: namesOf(key), attributes: namesOf(attributes), eventTime: eventTime}
	surrogate := dialect.Column{Name: spec.Surrogate, Type: numberType, NotNull: true, Identity: true, Meaning: keyPrefix + "the surrogate"}
	dim.table.Table = dialect.Table{
		Name: spec.Name, PrimaryKey: []string{spec.Surrogate}, Unique: dim.key,
		Columns: slices.Concat([]dialect.Column{surrogate}, key, attributes),
	}
	if len(attributes) > 0 {
		dim.table.Columns = append(dim.table.Columns, dialect.Column{Name: asOfColumn, Type: timestampType})
	}
	dim.table.seed = []string{
		fmt.Sprintf("INSERT INTO %s (%s) VALUES (%d)", d.Table(spec.Name), d.Quote(spec.Surrogate), unknownMember),
		addCounter(spec.Name),
	}
	return dim
}

// merge adds a bucket's new members and brings attributes up to date. It touches no other member.
func (dim dimension) merge(ctx context.Context, tx *transaction, rows staged) error {
	if err := tx.lock(ctx, dim.Name); err != nil {
		return err
	}
	d := dim.dialect
	m := dialect.Merge{Table: dim.table.Table, Columns: dim.key}
	members, changed := dim.distinctKeys(rows), "o."+d.Quote(dim.Surrogate)+" IS NULL"
	if len(dim.attributes) > 0 {
		updated := append(slices.Clone(dim.attributes), asOfColumn)
		m.Columns = slices.Concat(dim.key, updated)
		m.Update = func(_, incoming string) (set []dialect.Assignment) {
			for _, name := range updated {
				set = append(set, dialect.Assignment{Column: name, Value: incoming + "." + d.Quote(name)})
			}
			return set
		}
		members, changed = dim.latestEvents(rows), dim.outranks(append([]string{asOfColumn}, dim.attributes...))
	}
	m.Source = fmt.Sprintf("SELECT %s FROM (%s) n LEFT JOIN %s o ON %s WHERE %s",
		qualified(d, "n", m.Columns), members, d.Table(dim.Name), dim.sameKey("o", "n"), changed)
	return tx.bulk().exec(ctx, d.Merge(m))
}

func (dim dimension) distinctKeys(rows staged) string {
	return fmt.Sprintf("SELECT DISTINCT %s FROM %s WHERE %s", qualified(dim.dialect, "s", dim.key), rows.from(), dim.knownKey())
}

// latestEvents picks each key's latest event. Between events of one instant the greater attributes win,
// so that the result does not depend on the order of arrival.
func (dim dimension) latestEvents(rows staged) string {
	d := dim.dialect
	order := dialect.List(append([]string{dim.eventTime}, dim.attributes...), func(name string) string {
		return "s." + d.Quote(name) + " DESC NULLS LAST"
	})
	return fmt.Sprintf(`SELECT * FROM (SELECT %s, s.%s AS %s, ROW_NUMBER() OVER (PARTITION BY %s ORDER BY %s) AS bg_rank
		FROM %s WHERE %s) r WHERE r.bg_rank = 1`,
		qualified(d, "s", slices.Concat(dim.key, dim.attributes)), d.Quote(dim.eventTime), asOfColumn,
		qualified(d, "s", dim.key), order, rows.from(), dim.knownKey())
}

// outranks says that the new row n comes before the stored row o in the order of latestEvents.
func (dim dimension) outranks(columns []string) string {
	name := dim.dialect.Quote(columns[0])
	greater := fmt.Sprintf("n.%[1]s > o.%[1]s OR n.%[1]s IS NOT NULL AND o.%[1]s IS NULL", name)
	if len(columns) == 1 {
		return greater
	}
	return fmt.Sprintf("%[2]s OR (n.%[1]s = o.%[1]s OR n.%[1]s IS NULL AND o.%[1]s IS NULL) AND (%[3]s)", name, greater, dim.outranks(columns[1:]))
}

func (dim dimension) knownKey() string { return dim.eachKey("s.%[1]s IS NOT NULL") }

func (dim dimension) sameKey(a, b string) string { return dim.eachKey(a + ".%[1]s = " + b + ".%[1]s") }

func (dim dimension) eachKey(condition string) string {
	conditions := make([]string, len(dim.key))
	for i, name := range dim.key {
		conditions[i] = fmt.Sprintf(condition, dim.dialect.Quote(name))
	}
	return strings.Join(conditions, " AND ")
}
