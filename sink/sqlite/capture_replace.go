package sqlite

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// displacement captures the rows that REPLACE removes to make room, for which SQLite fires no trigger unless the
// application has recursive_triggers on. Before each insert or update, the rows that it conflicts with are noted
// in a table. Afterwards, those whose key is gone are queued as deletes.
type displacement struct {
	dialect.Capture
	notes     string   // the table, quoted
	conflicts []string // for each unique index, the condition that a row t conflicts with NEW
}

func notesTable(queue string) string { return queue + ".displaced" }

// displacementOf returns nil where REPLACE can only remove a row that has the new one's key.
func (s sqlite) displacementOf(ctx context.Context, q dialect.Querier, c dialect.Capture) (*displacement, error) {
	indexes, err := uniqueIndexes(ctx, q, c.Table)
	if err != nil || len(c.Key) == 0 {
		return nil, err
	}
	d := &displacement{Capture: c, notes: s.Table(notesTable(c.Queue))}
	for _, index := range indexes {
		// An index that compares all of the key exactly finds only a row with that key.
		if !slices.ContainsFunc(c.Key, func(k dialect.SourceColumn) bool { return !slices.Contains(index, indexColumn{k.Name, "BINARY"}) }) {
			continue
		}
		equal := make([]string, len(index))
		for i, column := range index {
			equal[i] = fmt.Sprintf("t.%[1]s = NEW.%[1]s COLLATE %s", dialect.Quote(column.name), dialect.Quote(column.collation))
		}
		d.conflicts = append(d.conflicts, strings.Join(equal, " AND "))
	}
	if len(d.conflicts) == 0 {
		return nil, nil
	}
	return d, nil
}

type indexColumn struct{ name, collation string }

// uniqueIndexes includes an INTEGER PRIMARY KEY, which has no index of its own. It leaves out partial indexes and
// those on expressions, since only their SQL text says which rows conflict.
func uniqueIndexes(ctx context.Context, q dialect.Querier, table dialect.SourceTable) (indexes [][]indexColumn, _ error) {
	rows, err := q.QueryContext(ctx, `SELECT l.name, c.name, upper(c.coll) FROM pragma_index_list(?1) l, pragma_index_xinfo(l.name) c
		WHERE l."unique" AND NOT l.partial AND c.key AND NOT EXISTS (SELECT 1 FROM pragma_index_xinfo(l.name) WHERE cid = -2)
		UNION ALL SELECT '', name, 'BINARY' FROM pragma_table_xinfo(?1)
		WHERE pk > 0 AND NOT EXISTS (SELECT 1 FROM pragma_index_list(?1) WHERE origin = 'pk')
		ORDER BY 1`, table.Bare)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var index, previous string
	for rows.Next() {
		var column indexColumn
		if err := rows.Scan(&index, &column.name, &column.collation); err != nil {
			return nil, err
		}
		if len(indexes) == 0 || index != previous {
			indexes, previous = append(indexes, nil), index
		}
		indexes[len(indexes)-1] = append(indexes[len(indexes)-1], column)
	}
	return indexes, rows.Err()
}

func keyColumn(i int) string { return "key_" + strconv.Itoa(i+1) }

// createNotes gives the columns no affinity, which keeps each value as it is.
func (d *displacement) createNotes() string {
	var columns []string
	for i := range d.Key {
		columns = append(columns, keyColumn(i))
	}
	for _, v := range d.Values {
		columns = append(columns, v.Queued.Name)
	}
	return fmt.Sprintf("CREATE TABLE %s (%s)", d.notes, strings.Join(columns, ", "))
}

// isNoted is the condition that a row has the key of the note at hand.
func (d *displacement) isNoted(row string) string {
	same := make([]string, len(d.Key))
	for i, k := range d.Key {
		same[i] = fmt.Sprintf("%s.%s IS %s.%s COLLATE BINARY", row, dialect.Quote(k.Name), d.notes, keyColumn(i))
	}
	return strings.Join(same, " AND ")
}

// note also clears what a statement that was ignored has left.
func (d *displacement) note() string {
	columns := dialect.List(slices.Concat(d.Key, d.Values), func(c dialect.SourceColumn) string { return "t." + dialect.Quote(c.Name) })
	return fmt.Sprintf("\n  DELETE FROM %[1]s;\n  INSERT INTO %[1]s SELECT %s FROM %s t WHERE %s;", d.notes, columns, d.Table.Name, strings.Join(d.conflicts, " OR "))
}

// forgetOld is for a row whose own trigger queues it.
func (d *displacement) forgetOld() string {
	return fmt.Sprintf("\n  DELETE FROM %s WHERE %s;", d.notes, d.isNoted("OLD"))
}

func (d *displacement) queueGone() string {
	values := "'delete', " + changeTime
	for _, v := range d.Values {
		values += ", " + v.Queued.Name
	}
	return fmt.Sprintf("\n  INSERT INTO %s (%s) SELECT %s FROM %s WHERE NOT EXISTS (SELECT 1 FROM %s t WHERE %s);\n  DELETE FROM %[4]s;",
		dialect.Quote(d.Queue), d.Filled(), values, d.notes, d.Table.Name, d.isNoted("t"))
}
