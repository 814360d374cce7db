package rig

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/shopspring/decimal"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/value"
	"github.com/bucketgate/bucketgate/sink"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/migrate"
)

const (
	// Null stands for NULL in rows written as text, whose values are separated by |.
	Null = "NULL"
	// TimeLayout is how Query writes a time.
	TimeLayout = "2006-01-02 15:04:05.999999"
	// TakenBuckets is ctrl_bucket without the placeholder rows of empty partitions.
	TakenBuckets = "ctrl_bucket WHERE status NOT IN ('created', 'abandoned')"
	// Deadline is how long to wait for something that should be quick. It allows for a very busy machine.
	Deadline = 2 * time.Minute
)

// Site is one test and its database.
type Site struct {
	*testing.T
	Harness Harness
	Ctx     context.Context
	URL     string
	Dialect dialect.Dialect
	DB      *sql.DB
}

// NewSite makes an empty database, which is removed when the test ends.
func NewSite(t *testing.T, h Harness) *Site {
	t.Helper()
	s := &Site{T: t, Harness: h, Ctx: t.Context(), URL: h.URL(t)}
	var err error
	s.Dialect, err = h.Database.New(s.URL)
	s.Must(err)
	if h.Connect != nil {
		s.DB, err = h.Connect(s.URL)
		s.Must(err)
	} else {
		var read *sql.DB
		s.DB, read, err = s.Dialect.Open(false)
		s.Must(err)
		t.Cleanup(func() { _ = read.Close() })
	}
	t.Cleanup(func() { _ = s.DB.Close() })
	return s
}

// Can reports whether the database has an ability.
func (s *Site) Can(a Ability) bool {
	_, lacks := s.Harness.Cannot[a]
	return !lacks
}

// Need skips the test unless the database has an ability.
func (s *Site) Need(a Ability) {
	if !s.Can(a) {
		s.Skip(s.Harness.Cannot[a])
	}
}

// Must fails the test at once if err is not nil.
func (s *Site) Must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// Equal ends the test if the values differ. An empty slice equals nil.
func (s *Site) Equal(what string, got, want any) {
	s.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		s.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

// Mentions checks that a text contains each part, in any case.
func (s *Site) Mentions(text string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.ToLower(text), strings.ToLower(part)) {
			s.Fatalf("%q does not mention %q", text, part)
		}
	}
}

// FailsWith checks that err wraps want.
func (s *Site) FailsWith(err, want error) {
	s.Helper()
	if !errors.Is(err, want) {
		s.Fatalf("got the error %v, want %v", err, want)
	}
}

// Refused checks that err is a refusal, and mentions the reason.
func (s *Site) Refused(err error, reason ...string) {
	s.Helper()
	if _, ok := errors.AsType[*sink.RefusalError](err); !ok {
		s.Fatalf("got the error %v, want a refusal", err)
	}
	s.Mentions(err.Error(), reason...)
}

// IsSetupError checks that err is a SetupError, and mentions each part.
func (s *Site) IsSetupError(err error, parts ...string) {
	s.Helper()
	if _, ok := errors.AsType[*sink.SetupError](err); !ok {
		s.Fatalf("got %v, want a SetupError", err)
	}
	s.Mentions(err.Error(), parts...)
}

// Eventually polls a condition until it is true, or Deadline has passed.
func (s *Site) Eventually(what string, isSo func() bool) {
	s.Helper()
	for end := time.Now().Add(Deadline); !isSo(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(end) {
			s.Fatalf("still waiting for %s", what)
		}
	}
}

// Together runs steps concurrently. They must return errors, since only the test's own goroutine may fail it.
func (s *Site) Together(steps ...func() error) {
	s.Helper()
	errs := make([]error, len(steps))
	var running sync.WaitGroup
	for i, step := range steps {
		running.Go(func() { errs[i] = step() })
	}
	running.Wait()
	s.Must(errors.Join(errs...))
}

var tableInBraces = regexp.MustCompile(`\{\w+\}`)

// Render adapts a test's SQL to the database. A warehouse table's name is written in braces, as {fact_sales}.
func (s *Site) Render(query string) string {
	return s.Dialect.Rewrite(tableInBraces.ReplaceAllStringFunc(query, func(name string) string {
		return s.Dialect.Table(strings.Trim(name, "{}"))
	}))
}

// Exec runs a statement of the test's own.
func (s *Site) Exec(statement string, values ...any) {
	s.Helper()
	if _, err := s.DB.ExecContext(s.Ctx, s.Render(statement), values...); err != nil {
		s.Fatalf("%s: %v", statement, err)
	}
}

// RunScript runs statements one by one, each in its own transaction.
func (s *Site) RunScript(statements []string) {
	s.Helper()
	for _, statement := range statements {
		_, err := s.DB.ExecContext(s.Ctx, statement)
		s.Must(err)
	}
}

// RunAsOne runs a script in one transaction, as an administrator would.
func (s *Site) RunAsOne(statements []string) {
	s.Helper()
	tx, err := s.DB.BeginTx(s.Ctx, nil)
	s.Must(err)
	for _, statement := range statements {
		_, err := tx.ExecContext(s.Ctx, statement)
		s.Must(err)
	}
	s.Must(tx.Commit())
}

// Begin starts a transaction with a statement, as an application would, and returns functions to end it.
func (s *Site) Begin(statement string) (commit, rollBack func() error) {
	s.Helper()
	tx, err := s.DB.BeginTx(s.Ctx, nil)
	s.Must(err)
	_, err = tx.ExecContext(s.Ctx, s.Render(statement))
	s.Must(err)
	return tx.Commit, tx.Rollback
}

// Instant converts a time to a statement's argument.
func (s *Site) Instant(t time.Time) any {
	return s.Dialect.Bind(value.Type{Kind: value.Timestamp}, value.FromTimestamp(t))
}

// Query returns rows as sorted text that reads the same on every database.
func (s *Site) Query(query string) []string {
	s.Helper()
	rows, err := s.DB.QueryContext(s.Ctx, s.Render(query))
	if err != nil {
		s.Fatalf("%s: %v", query, err)
	}
	defer rows.Close()
	types, err := rows.ColumnTypes()
	s.Must(err)
	values, dests := make([]any, len(types)), make([]any, len(types))
	for i := range values {
		dests[i] = &values[i]
	}
	var lines []string
	for rows.Next() {
		s.Must(rows.Scan(dests...))
		cells := make([]string, len(values))
		for i, value := range values {
			cells[i] = cell(value, types[i].DatabaseTypeName())
		}
		lines = append(lines, strings.Join(cells, "|"))
	}
	s.Must(rows.Err())
	slices.Sort(lines)
	return lines
}

// Expect compares a query's rows with those wanted, in any order.
func (s *Site) Expect(query string, want ...string) {
	s.Helper()
	s.Equal(query, s.Query(query), slices.Sorted(slices.Values(want)))
}

// cell writes times in UTC, bools as 1 and 0, and decimals without zeros at the end.
func cell(value any, typeName string) string {
	var text string
	switch value := value.(type) {
	case nil:
		return Null
	case time.Time:
		if typeName == "DATE" {
			return value.Format(time.DateOnly)
		}
		return value.UTC().Format(TimeLayout)
	case bool:
		return map[bool]string{true: "1", false: "0"}[value]
	case []byte:
		text = string(value)
	default:
		text = fmt.Sprint(value)
	}
	if number, err := decimal.NewFromString(text); err == nil && (typeName == "NUMERIC" || strings.HasPrefix(typeName, "DECIMAL")) {
		return number.String()
	}
	return text
}

// Partitions lists the buckets that have a partition in a feed's staging, except partitions created in advance and
// never loaded.
func (s *Site) Partitions(feed string) (buckets []int64) {
	s.Helper()
	ahead := s.Query("SELECT bucket_id FROM ctrl_bucket WHERE status IN ('created', 'loading')")
	names, err := s.Dialect.Staging.Partitions(s.Ctx, s.DB, "stage_"+feed)
	s.Must(err)
	for _, name := range names {
		if id, ours := dialect.BucketOf("stage_"+feed, name); ours && !slices.Contains(ahead, fmt.Sprint(id)) {
			buckets = append(buckets, id)
		}
	}
	slices.Sort(buckets)
	return buckets
}

// Staging returns the table through which a user reaches a bucket's staged rows.
func (s *Site) Staging(feed string, bucket int64) string {
	return s.Dialect.Table(s.Dialect.Staging.Tables("stage_"+feed, []int64{bucket})[0])
}

// PlanFor returns the statements that a feed file would need.
func PlanFor(s *Site, store *sink.Store, file string) []string {
	s.Helper()
	statements, err := migrate.Plan(s.Ctx, store, []*schema.Feed{s.Parse(file)})
	s.Must(err)
	return statements
}
