// Package sink opens a database, and names the errors that work on it can end in.
//
// A bucket passes through the packages load, deliver and clean, which meet only in the tables of control. The other
// packages serve that path: backup, replay, migrate, task, alert and status. None of them knows about queues. Package
// capture is the exception that never touches the warehouse: it is the database side of the table source.
//
// A program that embeds the gateway needs only [Database], and the value of postgres, sqlite or db2. Every other name
// here and in the packages below is for the gateway, and may change.
package sink

import (
	"slices"

	"github.com/bucketgate/bucketgate/schema/feedfile"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

// WithConnections returns databases whose stores each open at most n connections.
func WithConnections(databases []Database, n int) []Database {
	databases = slices.Clone(databases)
	for i := range databases {
		databases[i].Connections = n
	}
	return databases
}

// Database is a kind of database that a program supports, such as postgres.Database.
type Database = dialect.Database

// Access says whether a store may change the database.
type Access bool

// The kinds of access.
const (
	ReadOnly  Access = true
	ReadWrite Access = false
)

// Open returns a store for the database that a URL names. It does not connect yet, and its errors never quote the URL.
// The parser reads the feed definitions that the database stores.
func Open(databases []Database, url string, access Access, parser *feedfile.Parser) (*Store, error) {
	return sqldb.Open(databases, url, access == ReadOnly, parser)
}

// Store is one database. It is safe for concurrent use, and for use by many processes at once.
type Store = sqldb.Store

// Rows is a stream of typed rows, which holds one in memory at a time.
type Rows = sqldb.Rows

// The bounds on a store's connections.
const (
	DefaultConnections = sqldb.DefaultConnections
	MinConnections     = sqldb.MinConnections
)

// ConnectionsFor returns how many connections let so many loads and deliveries run at once.
func ConnectionsFor(loads, deliveries int) int { return sqldb.ConnectionsFor(loads, deliveries) }
