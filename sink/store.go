// Package sink is the database: control tables, loading, delivering and cleaning, written once over a thin
// dialect for each kind of database. It knows nothing of queues.
package sink

import (
	"database/sql"
	"errors"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// Database is a kind of database that a program offers: postgres.Database, say.
type Database = dialect.Database

// Store is one database. It is safe for concurrent use, and for use by many processes at once.
type Store struct {
	dialect dialect.Dialect
	write   *sql.DB
	pool    *sql.DB
	read    sqlRunner
	lanes   lanes
	// skew is how far the database's clock is ahead of ours. Control tables hold its time, so that gateways agree.
	skew atomic.Int64
	// lastID is a bucket's id that this process has been given, and setBacks how often a later one was no higher.
	lastID, setBacks atomic.Int64
}

// Access says whether a store may change the database.
type Access bool

// The kinds of access.
const (
	ReadOnly  Access = true
	ReadWrite Access = false
)

// Open picks the database that a URL names. It connects to nothing yet, and its errors never quote the URL.
func Open(databases []Database, url string, access Access) (*Store, error) {
	d, connections, err := dialectOf(databases, url)
	if err != nil {
		return nil, err
	}
	write, read, err := d.Open(bool(access))
	if err != nil {
		return nil, &SetupError{err}
	}
	return newStore(d, connections, write, read), nil
}

func dialectOf(databases []Database, url string) (d dialect.Dialect, connections int, err error) {
	scheme, _, _ := strings.Cut(url, ":")
	i := slices.IndexFunc(databases, func(d Database) bool { return slices.Contains(d.Schemes, strings.ToLower(scheme)) })
	if i < 0 {
		return nil, 0, &SetupError{errors.New("it must start with one of " + dialect.List(databases, func(d Database) string { return d.Schemes[0] + ":" }))}
	}
	if d, err = databases[i].New(url); err != nil {
		return nil, 0, &SetupError{err}
	}
	return d, connectionsOf(databases[i]), nil
}

func newStore(d dialect.Dialect, connections int, write, read *sql.DB) *Store {
	s := &Store{dialect: d, write: write, pool: read, lanes: newLanes(connections)}
	s.lanes.bound(d, connections, write, read)
	s.read = sqlRunner{dialect: d, on: read, timeout: statementTimeout, pool: &s.lanes, lanes: []lane{s.lanes.reads}}
	return s
}

// Close ends the store's connections.
func (s *Store) Close() error { return errors.Join(s.pool.Close(), s.write.Close()) }
