// Package dialect is what the store needs of a database. A dialect mostly returns statements;
// the store decides when they run, and in which transaction.
package dialect

import (
	"context"
	"database/sql"
	"fmt"
	"iter"
	"time"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/value"
)

// Database is a kind of database that a program offers.
type Database struct {
	Name    string
	Schemes []string // of its URLs
	// New reads a URL and connects to nothing. With an empty URL the dialect can only write statements.
	// Its errors never quote the URL, which may hold a password.
	New func(url string) (Dialect, error)
	// Connections is the most that a store opens. Zero is the default.
	Connections int
}

// Dialect is everything that differs between databases: a core, and parts that each serve one job.
type Dialect struct {
	Core

	// Every database has these parts.
	Staging Staging
	Facts   Facts
	Views   Views
	Scripts Scripts
	Adviser Adviser

	// These are optional abilities. Each is nil where the database lacks it or does not need it.
	Capturer   Capturer
	Detacher   Detacher
	Splitter   Splitter
	Measurer   Measurer
	Inspector  Inspector
	Publisher  Publisher
	RowSecurer RowSecurer
}

// Core is what all work on a database needs.
type Core interface {
	Connection
	Language
	Definition
}

// Connection reaches a database.
type Connection interface {
	// Open returns the pools for transactions and for plain reads. The store bounds them, unless there is a SingleWriter.
	Open(readOnly bool) (write, read *sql.DB, err error)
	Traits() Traits
	// Begin returns the first statements of every transaction.
	Begin(lockWait time.Duration) []string
	Classify(err error) Fault
}

// Traits are the facts about a database that change what the store does.
type Traits struct {
	// SingleWriter says that one transaction runs at a time, so that none may wait for another to commit.
	SingleWriter bool
	// PartitionsFacts says that fact tables can be split by time.
	PartitionsFacts bool
	// IndexesPartitions says that a partition of a fact can have an index that the others lack.
	IndexesPartitions bool
	// ReadsYield says that a plain read soon fails with LockTimeout where it would wait for a lock, and is to be tried again.
	ReadsYield bool
	// Markers is how many values one INSERT should bind.
	Markers int
	// Charset is known once there has been a connection.
	Charset *Charset
}

// Fault is what kind of trouble an error is.
type Fault uint8

// The faults.
const (
	Permanent      Fault = iota // the statement will fail until somebody fixes the cause
	LockTimeout                 // a lock was not free in time, or there was a deadlock
	ConnectionLost              // or the server is down; after COMMIT the outcome is unknown
	Duplicate                   // a unique key or a table's name is taken
	Setup                       // the login or the URL is wrong
)

// Language spells queries.
type Language interface {
	// Rewrite adapts shared SQL, which has ? for markers and bare names for control tables.
	Rewrite(query string) string
	Table(name string) string
	Quote(name string) string
	// Limit returns the clause that ends a query after n rows.
	Limit(n int) string
	// Now returns a query for the database's clock.
	Now() string
	// Long spells the one column of a select list that holds bytes, or text of any length.
	Long(column string) string
	// Bind returns a value, never NULL, as the driver takes it.
	Bind(t value.Type, v value.Value) any
	// Call spells exact arithmetic that gives a value of type t.
	Call(op Op, t value.Type, args ...string) string
	Merge(m Merge) string
}

// Definition makes and changes tables.
type Definition interface {
	// LockCatalog returns statements that keep other gateways from making the control tables until the transaction ends.
	// Where there are none, the loser of a race fails with a Duplicate.
	LockCatalog() []string
	// ColumnNames returns a query for the names of a table's or view's columns, in order, which yields nothing if there is no such table.
	ColumnNames(table string) (query string, args []any)
	CreateTable(t Table) ([]string, error)
	// Overflow says why a row cannot be stored although each value fits its column, given the bytes of its texts.
	// It is nil where CreateTable has made sure that every row can.
	Overflow(t Table, textBytes func(column int) int) error
	AddColumn(table string, c Column) ([]string, error)
	WidenColumn(table string, from, to Column) ([]string, error)
}

// Staging keeps one partition for each bucket.
type Staging interface {
	// Tables names the tables that hold a staging table's columns, given its staged buckets.
	Tables(staging string, buckets []int64) []string
	// Partition returns a table expression for one bucket's rows, which takes an alias.
	Partition(staging string, bucket int64) string
	// Partitions lists the partitions that exist, named as PartitionName does if they are ours.
	Partitions(ctx context.Context, q Querier, staging string) ([]string, error)
	// Load fills a bucket's fresh partition, and holds up no other load.
	Load(ctx context.Context, tx Tx, l Load) error
	// Attach returns the last statements before a load commits.
	Attach(staging string, bucket int64) []string
	// Seal returns statements that keep writers out of a partition until the transaction ends.
	Seal(staging string, bucket int64) []string
	Drop(staging string, bucket int64) []string
}

// PartitionsAhead is how many partitions a Detacher is given at a time.
const PartitionsAhead = 32

// Detacher is for partitions that are costly to make and to drop. The store adds them ahead of the loads.
// To drop one it detaches it, and calls Drop once the database has made it a table, named by DetachedName.
// Each of these steps is a transaction that holds the DDL lock.
type Detacher interface {
	AddPartition(staging string, bucket int64) []string
	Detach(staging string, bucket int64) []string
	Detachment(ctx context.Context, q Querier, bucket int64) (Detachment, error)
}

// Detachment is how far the database has got with making a partition a table.
type Detachment uint8

// The states of a detachment.
const (
	NoTable Detachment = iota
	Detaching
	Detached
)

// Views are over tables that rows move between while queries read them.
type Views interface {
	// CreateView makes a view, or the next version of one that was released. That has the earlier columns first.
	CreateView(name, query string) string
	// ReleaseView returns what must come before the tables of a view gain columns, or have the types of some changed.
	ReleaseView(name string, retypes bool) []string
	// YieldToReaders returns statements after which a transaction fails rather than waits for a query's lock.
	// A query that holds one table of a view, and waits for another, then cannot be the victim of a deadlock.
	YieldToReaders() []string
	// Reclaim returns statements, for outside a transaction, that free the space of a table's deleted rows for new ones.
	// To shrink is to give that space up, which may take a while where queries are reading.
	Reclaim(table string, shrink bool) []string
}

// Adviser tells a database's administrator what feeds need.
type Adviser interface {
	// Grants returns the statements that let a user run a gateway on tables that somebody else has made.
	Grants(user string, tables []Table) ([]string, error)
	// Advise returns notes on how to store a feed, and warnings of what will not work as its file says.
	Advise(u Usage) (notes, warnings []string)
}

// Usage is what a feed will ask of a database.
type Usage struct {
	Feed   *schema.Feed
	Tables []Table
	Limits schema.Limits // with a size and an age above zero
	Retain time.Duration
}

// Measurer is a dialect whose database tells any user how much space it takes.
type Measurer interface {
	// UsedBytes returns a query for that number.
	UsedBytes() string
	// RowOverhead is about what a stored row takes beside its values.
	RowOverhead() int
}

// Inspector is a dialect that can tell what would keep a gateway from working in its database.
type Inspector interface {
	// Inspect is given the tables that a gateway uses, and the DDL that it has yet to run.
	// Each problem names its remedy. The notes are of what works, at a price.
	Inspect(ctx context.Context, q Querier, tables []Table, pending []string) (problems, notes []string, err error)
}

// Publisher is a dialect whose database cannot change the rows of a replicated table that has no replica identity.
type Publisher interface {
	// MissingIdentities returns the statements that give one to each of the store's tables and partitions that lacks it.
	MissingIdentities(ctx context.Context, q Querier, controlTables []string) ([]string, error)
}

// Querier runs a query as it is written.
type Querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// Tx is an open transaction and the connection that it runs on.
type Tx struct {
	*sql.Tx
	Conn *sql.Conn
}

// Load is one bucket's rows, on their way into staging.
type Load struct {
	Staging Table
	Bucket  int64
	Columns []Column            // of each row
	Rows    iter.Seq[value.Row] // the row is reused
	// Shared are the other columns, which have one value in the whole bucket: its id is one.
	// Where a partition is a table of its own they are its defaults, and need not be sent.
	Shared []SharedValue
}

// SharedValue is a column's value in every row of a bucket. It is never NULL.
type SharedValue struct {
	Column
	Value value.Value
}

// Default returns the DEFAULT clause of a shared column, and nothing for any other.
func (l Load) Default(lang Language, column string) string {
	for _, shared := range l.Shared {
		if shared.Name == column {
			return " DEFAULT " + Literal(fmt.Sprint(lang.Bind(shared.Type, shared.Value)))
		}
	}
	return ""
}
