package dialect

import (
	"context"
	"database/sql"
	"fmt"
	"time"
)

// Capturer puts triggers on an application's table, which write each change to a queue table as an entry.
// Without a Capturer, a database cannot be the source of a table feed.
type Capturer interface {
	// OpenApplication is like Open, but neither creates the database nor changes its settings.
	OpenApplication() (write, read *sql.DB, err error)
	CaptureTraits() CaptureTraits
	// Describe reads a table's columns, and returns none if there is no such table. An empty schema means the default.
	Describe(ctx context.Context, q Querier, schema, table string) (SourceTable, error)
	// KeepWritersOut returns statements that make a table's writers wait until the transaction ends.
	KeepWritersOut(t SourceTable) []string
	// CreateQueue returns the statements that create a queue table. The table numbers its entries, starting at the
	// given number, and never reuses a number.
	CreateQueue(queue Table, first int64) ([]string, error)
	// CreateTriggers returns the statements that create the triggers, or replace existing ones.
	CreateTriggers(ctx context.Context, q Querier, c Capture) ([]string, error)
	DropTriggers(ctx context.Context, q Querier, queue string) ([]string, error)
	// Triggers names a queue's enabled triggers.
	Triggers(ctx context.Context, q Querier, queue string) ([]string, error)
	// Unseen compares the table's partitions with the recorded ones, to find changes that fire no trigger, such as
	// TRUNCATE. It returns a description of each such change, and the current partitions.
	Unseen(ctx context.Context, q Querier, c Capture, recorded SourcePartitions) ([]string, SourcePartitions, error)
	// Deferrable names the deferrable constraints on a key's columns, under which two rows can briefly share a key.
	// It returns none if another index prevents that.
	Deferrable(ctx context.Context, q Querier, t SourceTable, key []string) ([]string, error)
	// QueueRows returns a statement that queues every existing row as an insert made at the given time. Those entries
	// are numbered up to first-1.
	QueueRows(c Capture, first int64, at time.Time) string
	// Writers names the open transactions that may have taken an entry's number. It is not called if HiddenWriters.
	Writers(ctx context.Context, q Querier, queue string) ([]string, error)
}

// CaptureTraits are the facts about a database that change how its tables are captured.
type CaptureTraits struct {
	// WholeRows says that an entry holds every column, as JSON. Otherwise the queue has a column for each one captured.
	WholeRows bool
	// Snapshots says that a transaction can go on reading a table as it was, while others change it.
	Snapshots bool
	// HiddenWriters says that other transactions cannot be seen, so any missing entry may yet be committed.
	HiddenWriters bool
	Triggers      int      // the number of triggers on each captured table
	BeginRead     []string // statements that follow Begin in a transaction that reads entries
}

// SourceTable is an application's table.
type SourceTable struct {
	Name    string // quoted and qualified, ready for use in SQL
	Bare    string // unquoted, for catalog queries; only SQLite needs it
	Columns []SourceColumn
}

// SourceColumn is a column of a SourceTable.
type SourceColumn struct {
	Name    string // spelled as in the database's catalog
	Primary bool   // part of the primary key
	Queued  Column // a queue column that can store all its values
	Unfit   string // the name of its type, if no queue column can store it
}

// SourcePartitions are the partitions of a SourceTable. A partition that is detached and attached again gets a new
// key in the map.
type SourcePartitions map[string]SourcePartition

// SourcePartition is stored as JSON in a capture's record.
type SourcePartition struct {
	Name string `json:"name"`
	File int64  `json:"file"` // identifies the partition's storage, which TRUNCATE replaces
}

// Capture is a table and its queue.
type Capture struct {
	Table  SourceTable
	Queue  string
	Key    []SourceColumn // an update that changes the key is queued as a delete and an insert
	Values []SourceColumn // the captured columns, with Queued.Name set; empty if CaptureTraits.WholeRows
}

// The columns that every queue has, and the one that holds a whole row.
const (
	ChangeNoColumn  = "change_no"
	OperationColumn = "operation"
	ChangedAtColumn = "changed_at"
	WholeRowColumn  = "row_json"
)

// Filled lists the queue's columns that a trigger fills. It is for a database without CaptureTraits.WholeRows.
func (c Capture) Filled() string {
	list := OperationColumn + ", " + ChangedAtColumn
	for _, v := range c.Values {
		list += ", " + v.Queued.Name
	}
	return list
}

// Entry returns the values for the columns of Filled, given the alias of the changed row.
func (c Capture) Entry(operation, at, row string) string {
	list := operation + ", " + at
	for _, v := range c.Values {
		list += ", " + row + "." + Quote(v.Name)
	}
	return list
}

// QueueRows helps to implement Capturer.QueueRows, given the columns to fill and their values for a row t.
func QueueRows(l Language, c Capture, first int64, columns, values string) string {
	return fmt.Sprintf("INSERT INTO %s (%s, %s)\n  SELECT %d - (SELECT COUNT(*) FROM %s) + ROW_NUMBER() OVER (), %s "+
		"FROM %[5]s t",
		l.Table(c.Queue), ChangeNoColumn, columns, first-1, c.Table.Name, values)
}

// DescribeTable helps to implement Capturer.Describe. The query yields each column's name, whether it is in the primary
// key, its type and its scale. If fit is not nil, it sets how a queue stores the column.
func DescribeTable(
	ctx context.Context, q Querier, name string,
	fit func(c *SourceColumn, typeName string, scale int), query string, args ...any,
) (SourceTable, error) {
	table := SourceTable{Name: name}
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return table, err
	}
	defer rows.Close()
	for rows.Next() {
		var c SourceColumn
		var typeName string
		var scale int
		if err := rows.Scan(&c.Name, &c.Primary, &typeName, &scale); err != nil {
			return table, err
		}
		if fit != nil {
			fit(&c, typeName, scale)
		}
		table.Columns = append(table.Columns, c)
	}
	return table, rows.Err()
}
