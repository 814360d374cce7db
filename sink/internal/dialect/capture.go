package dialect

import (
	"context"
	"database/sql"
	"fmt"
	"time"
)

// Capturer puts triggers on an application's table, which write each change to a queue table.
type Capturer interface {
	// OpenApplication is Open for a database that is somebody else's, and so is neither created nor tuned.
	OpenApplication() (write, read *sql.DB, err error)
	CaptureTraits() CaptureTraits
	// Describe returns a table without columns if there is none. An empty schema is the connection's own.
	Describe(ctx context.Context, q Querier, schema, table string) (SourceTable, error)
	// KeepWritersOut returns statements that make a table's writers wait until the transaction ends.
	KeepWritersOut(t SourceTable) []string
	// CreateQueue makes a table that numbers its entries from first, and never gives a number twice.
	CreateQueue(queue Table, first int64) ([]string, error)
	// CreateTriggers replaces those that exist.
	CreateTriggers(ctx context.Context, q Querier, c Capture) ([]string, error)
	DropTriggers(ctx context.Context, q Querier, queue string) ([]string, error)
	// Triggers names a queue's triggers that fire.
	Triggers(ctx context.Context, q Querier, queue string) ([]string, error)
	// Unseen says what can have changed the table's rows without firing a trigger, since it had the recorded
	// partitions. It also returns the partitions that it has now.
	Unseen(ctx context.Context, q Querier, c Capture, recorded SourcePartitions) ([]string, SourcePartitions, error)
	// Deferrable names the deferrable constraints on a key's columns, unless an index keeps the key unique after each row.
	Deferrable(ctx context.Context, q Querier, t SourceTable, key []string) ([]string, error)
	// QueueRows queues the table's rows as inserts at a time, with numbers that end below first.
	QueueRows(c Capture, first int64, at time.Time) string
	// Writers names the open transactions that may have numbered an entry. It is not asked where writers are hidden.
	Writers(ctx context.Context, q Querier, queue string) ([]string, error)
}

// CaptureTraits are the facts about a database that change how its tables are captured.
type CaptureTraits struct {
	// WholeRows says that an entry holds every column, as JSON. Otherwise the queue has a column for each one captured.
	WholeRows bool
	// Snapshots says that a transaction can go on reading a table as it was, while others change it.
	Snapshots bool
	// HiddenWriters says that nobody can tell whether a missing entry may yet be committed.
	HiddenWriters bool
	Triggers      int      // on each table
	BeginRead     []string // follow Begin in a transaction that reads entries
}

// SourceTable is an application's table.
type SourceTable struct {
	Name    string // as a statement spells it
	Bare    string // as the catalog is asked for it; only SQLite needs that
	Columns []SourceColumn
}

// SourceColumn is a column of a SourceTable.
type SourceColumn struct {
	Name    string // as the catalog has it
	Primary bool   // part of the primary key
	Queued  Column // the type of a queue's column that takes all its values
	Unfit   string // its own type, if no queue can hold that
}

// SourcePartitions hold the rows of a SourceTable. One that is detached and attached again has another key.
type SourcePartitions map[string]SourcePartition

// SourcePartition is stored as JSON in a capture's record.
type SourcePartition struct {
	Name string `json:"name"`
	File int64  `json:"file"` // changes when it is truncated
}

// Capture is a table and its queue.
type Capture struct {
	Table  SourceTable
	Queue  string
	Key    []SourceColumn // an update of it is queued as a delete and an insert
	Values []SourceColumn // empty for whole rows; Queued.Name is set
}

// The columns that every queue has, and the one that holds a whole row.
const (
	ChangeNoColumn  = "change_no"
	OperationColumn = "operation"
	ChangedAtColumn = "changed_at"
	WholeRowColumn  = "row_json"
)

// Filled lists the queue's columns that a trigger gives values, where rows are not whole.
func (c Capture) Filled() string {
	list := OperationColumn + ", " + ChangedAtColumn
	for _, v := range c.Values {
		list += ", " + v.Queued.Name
	}
	return list
}

// Entry spells the values of Filled, given the alias of the changed row.
func (c Capture) Entry(operation, at, row string) string {
	list := operation + ", " + at
	for _, v := range c.Values {
		list += ", " + row + "." + Quote(v.Name)
	}
	return list
}

// QueueRows spells Capturer.QueueRows, given the columns to fill and their values for a row t.
func QueueRows(l Language, c Capture, first int64, columns, values string) string {
	return fmt.Sprintf("INSERT INTO %s (%s, %s)\n  SELECT %d - (SELECT COUNT(*) FROM %s) + ROW_NUMBER() OVER (), %s FROM %[5]s t",
		l.Table(c.Queue), ChangeNoColumn, columns, first-1, c.Table.Name, values)
}

// DescribeTable runs a query that yields each column's name, whether it is in the primary key, its type and its scale.
// Then fit, if it is given, says how a queue holds the column.
func DescribeTable(ctx context.Context, q Querier, name string, fit func(c *SourceColumn, typeName string, scale int), query string, args ...any) (SourceTable, error) {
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
