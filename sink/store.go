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
	// skew is how far the database's clock is ahead of ours. Control tables hold its time, so that gateways agree.
	skew atomic.Int64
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
	d, err := dialectOf(databases, url)
	if err != nil {
		return nil, err
	}
	write, read, err := d.Open(bool(access))
	if err != nil {
		return nil, &SetupError{err}
	}
	return newStore(d, write, read), nil
}

func dialectOf(databases []Database, url string) (dialect.Dialect, error) {
	scheme, _, _ := strings.Cut(url, ":")
	i := slices.IndexFunc(databases, func(d Database) bool { return slices.Contains(d.Schemes, strings.ToLower(scheme)) })
	if i < 0 {
		return nil, &SetupError{errors.New("it must start with one of " + dialect.List(databases, func(d Database) string { return d.Schemes[0] + ":" }))}
	}
	d, err := databases[i].New(url)
	if err != nil {
		return nil, &SetupError{err}
	}
	return d, nil
}

func newStore(d dialect.Dialect, write, read *sql.DB) *Store {
	return &Store{dialect: d, write: write, pool: read, read: sqlRunner{dialect: d, on: read, timeout: statementTimeout}}
}

// Close ends the store's connections.
func (s *Store) Close() error { return errors.Join(s.pool.Close(), s.write.Close()) }
