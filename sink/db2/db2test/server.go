// Package db2test is a strict stand-in for Db2 and IBM's driver, for tests only. It refuses what Db2 would refuse,
// fails the test on what would work badly there, and runs the rest on PostgreSQL.
//
// It shows that the dialect's statements give the right results under the rules that we know of. It cannot show
// that Db2 has no others.
//
// All that a database holds is in PostgreSQL, so any process that imports this package can open a Server's URL,
// be killed, and start again. Only injected faults are confined to the process of the test.
package db2test

import (
	"cmp"
	"context"
	"database/sql"
	_ "embed"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/bucketgate/bucketgate/sink/db2"
	"github.com/bucketgate/bucketgate/sink/sinktest"
)

const (
	// DriverName is the stand-in's name in database/sql. Pass it to db2.Database.
	DriverName = "db2test"
	// operatorDriver is the stand-in without the rules that only a gateway must follow.
	operatorDriver = "db2test-operator"
)

func init() {
	sql.Register(DriverName, standIn{strict: true})
	sql.Register(operatorDriver, standIn{})
}

//go:embed catalog.sql
var catalog string

//go:embed rights.sql
var rightsCatalog string

// Server is an empty database with 4K pages. A tablespace exists under any name, and has larger pages
// if that name ends in 8K, 16K or 32K.
type Server struct {
	URL string

	t        testing.TB
	postgres string
}

// New makes a database that is dropped when the test ends. The test then fails if a rule was broken.
func New(t testing.TB) *Server {
	t.Helper()
	s := &Server{t: t, postgres: sinktest.PostgresURL(t)}
	u, err := url.Parse(s.postgres)
	if err != nil {
		t.Fatal(err)
	}
	password, _ := u.User.Password()
	password = cmp.Or(password, "stand-in-secret")
	s.URL = (&url.URL{Scheme: "db2", User: url.UserPassword(u.User.Username(), password), Host: u.Host, Path: u.Path}).String()
	s.run(catalog + rightsCatalog + "INSERT INTO standin.settings (password) VALUES (" + literal(password) + ")")
	t.Cleanup(func() {
		s.Intercept(nil)
		clients.Delete(s.name())
		for _, violation := range s.TakeViolations() {
			t.Errorf("a rule for Db2 was broken: %s", violation)
		}
	})
	return s
}

// URL returns the URL of a New database.
func URL(t testing.TB) string {
	t.Helper()
	return New(t).URL
}

// Connect opens a database for a test's own SQL, which may read all of staging and write outside transactions.
func Connect(address string) (*sql.DB, error) {
	d, err := db2.Database(operatorDriver).New(address)
	if err != nil {
		return nil, err
	}
	write, read, err := d.Capturer.OpenApplication() // which does not check the server's settings
	if err != nil {
		return nil, err
	}
	return write, read.Close()
}

// Restore fills the database from a dump of the PostgreSQL behind another Server: its schemas, and the rows of the
// stand-in's own tables page_sizes, widths and partitions.
func (s *Server) Restore(dump string) { s.run(dump) }

// TakeViolations returns the rules broken so far, and forgets them.
func (s *Server) TakeViolations() []string {
	return s.run("DELETE FROM standin.violations RETURNING rule")
}

// SetDetachPolls sets how many reads of SYSCAT.TABLES it takes for a detach to finish, including detaches under way.
func (s *Server) SetDetachPolls(polls int) {
	s.run(fmt.Sprintf("UPDATE standin.settings SET detach_polls = %[1]d; UPDATE standin.partitions SET polls = %[1]d", polls))
}

// run runs SQL directly on PostgreSQL. It does not use the test's context, which is cancelled before cleanup.
func (s *Server) run(script string) (firstColumn []string) {
	ctx := context.Background()
	pg, err := pgconn.Connect(ctx, s.postgres)
	if err != nil {
		s.t.Fatal(err)
	}
	defer pg.Close(ctx)
	results, err := pg.Exec(ctx, script).ReadAll()
	if err != nil {
		s.t.Fatal(err)
	}
	for _, row := range results[len(results)-1].Rows {
		firstColumn = append(firstColumn, string(row[0]))
	}
	return firstColumn
}

// Step is a gateway's statement as it was sent, or COMMIT.
type Step struct {
	Statement string
	Earlier   []string // the earlier statements of the same transaction
}

// Fault makes a step fail. The zero Fault lets it run.
type Fault struct {
	Message string // a Db2 message id, such as Deadlock
	Text    string // the message's text, if it matters
	Applied bool   // the step takes effect before the error is returned
}

// These messages have an effect beyond their statement. Any other message only makes the statement fail.
const (
	Deadlock       = "SQL0911N"  // rolls the transaction back, and keeps the connection
	ConnectionLost = "SQL30081N" // ends the connection
)

// interceptors maps a database's name to its func(Step) Fault.
var interceptors sync.Map

// Intercept calls decide before each step, on the goroutine that runs the step. Pass nil to stop intercepting.
func (s *Server) Intercept(decide func(Step) Fault) {
	if decide == nil {
		interceptors.Delete(s.name())
	} else {
		interceptors.Store(s.name(), decide)
	}
}

func (s *Server) name() string {
	name, _, _ := strings.Cut(s.postgres[strings.LastIndexByte(s.postgres, '/')+1:], "?")
	return name
}

// FailNext fails the next statement that matches a regular expression. The result says whether that has happened.
func (s *Server) FailNext(pattern, message string) *atomic.Bool {
	match := regexp.MustCompile(pattern).MatchString
	return s.failOnce(Fault{Message: message}, func(step Step) bool { return match(step.Statement) })
}

// LoseNextCommit ends the connection during the commit of the next transaction with a statement that matches.
func (s *Server) LoseNextCommit(pattern string, applied bool) *atomic.Bool {
	match := regexp.MustCompile(pattern).MatchString
	return s.failOnce(Fault{Message: ConnectionLost, Applied: applied}, func(step Step) bool {
		return step.Statement == "COMMIT" && slices.ContainsFunc(step.Earlier, match)
	})
}

func (s *Server) failOnce(fault Fault, at func(Step) bool) *atomic.Bool {
	var fired atomic.Bool
	s.Intercept(func(step Step) Fault {
		if at(step) && fired.CompareAndSwap(false, true) {
			return fault
		}
		return Fault{}
	})
	return &fired
}
