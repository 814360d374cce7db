package e2e

import (
	"database/sql"
	"fmt"
	"strings"
)

// query returns the rows of a query as text, with spaces between values and commas between rows.
func (s *site) query(query string) string {
	s.t.Helper()
	rows, err := s.db.QueryContext(s.t.Context(), query)
	s.must(err)
	defer rows.Close()
	columns, err := rows.Columns()
	s.must(err)
	values, dests := make([]any, len(columns)), make([]any, len(columns))
	for i := range dests {
		dests[i] = &values[i]
	}
	var lines []string
	for rows.Next() {
		s.must(rows.Scan(dests...))
		lines = append(lines, strings.TrimSuffix(fmt.Sprintln(values...), "\n"))
	}
	s.must(rows.Err())
	return strings.Join(lines, ", ")
}

func (s *site) exec(statement string) {
	s.t.Helper()
	_, err := s.db.ExecContext(s.t.Context(), statement)
	s.must(err)
}

func (s *site) expect(query, want string) {
	s.t.Helper()
	if got := s.query(query); got != want {
		s.t.Errorf("%s\n got %s\nwant %s", query, got, want)
	}
}

// await waits until a query gives want.
func (s *site) await(query, want string) {
	s.t.Helper()
	s.eventually(query+" gives "+want, func() bool { return s.query(query) == want })
}

// begin starts a transaction with a statement, and leaves it open.
func (s *site) begin(statement string) *sql.Tx {
	s.t.Helper()
	tx, err := s.db.BeginTx(s.t.Context(), nil)
	s.must(err)
	_, err = tx.ExecContext(s.t.Context(), statement)
	s.must(err)
	return tx
}

// lockWaiters counts the sessions of a PostgreSQL database that wait for a lock.
const lockWaiters = "SELECT COUNT(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"

// awaitLockTimeout waits until a transaction on PostgreSQL has waited for a lock, and has given up.
func (s *site) awaitLockTimeout() {
	s.t.Helper()
	var began string
	s.eventually("a transaction waits for a lock", func() bool {
		began = s.query(strings.Replace(lockWaiters, "COUNT(*)", "xact_start::text", 1) + " LIMIT 1")
		return began != ""
	})
	s.await(lockWaiters+" AND xact_start = '"+began+"'", "0")
}

// truth returns how this database prints a true condition.
func (s *site) truth() string { return s.query("SELECT 1 = 1") }

// stagedRows counts the rows in all partitions of a feed's staging.
func (s *site) stagedRows(feed string) (rows int) {
	s.t.Helper()
	tables := "stage_" + feed
	if !s.isPostgres() {
		tables = s.query("SELECT name FROM sqlite_schema WHERE type = 'table' AND name GLOB 'stage_" + feed + "_[0-9]*'")
	}
	for _, table := range strings.Fields(strings.ReplaceAll(tables, ",", "")) {
		var n int
		s.must(s.db.QueryRowContext(s.t.Context(), "SELECT COUNT(*) FROM "+table).Scan(&n))
		rows += n
	}
	return rows
}

func (s *site) expectStaged(feed string, want int) {
	s.t.Helper()
	if rows := s.stagedRows(feed); rows != want {
		s.t.Errorf("%d rows of %s are staged, want %d", rows, feed, want)
	}
}
