package sinktest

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

	"github.com/bucketgate/bucketgate/schema/value"
	"github.com/bucketgate/bucketgate/sink"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

const (
	// null stands for NULL in rows written as text, where | parts the values.
	null       = "NULL"
	timeLayout = "2006-01-02 15:04:05.999999"
	// takenBuckets is ctrl_bucket, less the rows that only stand for an empty partition.
	takenBuckets = "ctrl_bucket WHERE status NOT IN ('created', 'abandoned')"
	// deadline is for what should take a moment, on a machine that is very busy.
	deadline = 2 * time.Minute
)

// site is one test and its database.
type site struct {
	*testing.T
	harness Harness
	ctx     context.Context
	url     string
	dialect dialect.Dialect
	db      *sql.DB
}

func newSite(t *testing.T, h Harness) *site {
	t.Helper()
	s := &site{T: t, harness: h, ctx: t.Context(), url: h.URL(t)}
	var err error
	s.dialect, err = h.Database.New(s.url)
	s.must(err)
	if h.Connect != nil {
		s.db, err = h.Connect(s.url)
		s.must(err)
	} else {
		var read *sql.DB
		s.db, read, err = s.dialect.Open(false)
		s.must(err)
		t.Cleanup(func() { _ = read.Close() })
	}
	t.Cleanup(func() { _ = s.db.Close() })
	return s
}

func (s *site) can(a Ability) bool {
	_, lacks := s.harness.Cannot[a]
	return !lacks
}

func (s *site) need(a Ability) {
	if !s.can(a) {
		s.Skip(s.harness.Cannot[a])
	}
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) equal(what string, got, want any) {
	s.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		s.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func (s *site) mentions(text string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.ToLower(text), strings.ToLower(part)) {
			s.Fatalf("%q does not mention %q", text, part)
		}
	}
}

func (s *site) failsWith(err, want error) {
	s.Helper()
	if !errors.Is(err, want) {
		s.Fatalf("got the error %v, want %v", err, want)
	}
}

func (s *site) refused(err error, reason ...string) {
	s.Helper()
	if _, ok := errors.AsType[*sink.RefusalError](err); !ok {
		s.Fatalf("got the error %v, want a refusal", err)
	}
	s.mentions(err.Error(), reason...)
}

func (s *site) isSetupError(err error, parts ...string) {
	s.Helper()
	if _, ok := errors.AsType[*sink.SetupError](err); !ok {
		s.Fatalf("got %v, want a SetupError", err)
	}
	s.mentions(err.Error(), parts...)
}

func (s *site) eventually(what string, isSo func() bool) {
	s.Helper()
	for end := time.Now().Add(deadline); !isSo(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(end) {
			s.Fatalf("still waiting for %s", what)
		}
	}
}

// together runs steps at the same time. They report by their errors, since only the test's goroutine may end it.
func (s *site) together(steps ...func() error) {
	s.Helper()
	errs := make([]error, len(steps))
	var running sync.WaitGroup
	for i, step := range steps {
		running.Go(func() { errs[i] = step() })
	}
	running.Wait()
	s.must(errors.Join(errs...))
}

var tableInBraces = regexp.MustCompile(`\{\w+\}`)

// spell adapts the tests' SQL, in which a warehouse table's name stands in braces.
func (s *site) spell(query string) string {
	return s.dialect.Rewrite(tableInBraces.ReplaceAllStringFunc(query, func(name string) string {
		return s.dialect.Table(strings.Trim(name, "{}"))
	}))
}

func (s *site) exec(statement string, values ...any) {
	s.Helper()
	if _, err := s.db.ExecContext(s.ctx, s.spell(statement), values...); err != nil {
		s.Fatalf("%s: %v", statement, err)
	}
}

func (s *site) runScript(statements []string) {
	s.Helper()
	for _, statement := range statements {
		_, err := s.db.ExecContext(s.ctx, statement)
		s.must(err)
	}
}

// runAsOne runs a script in one transaction, as an administrator would.
func (s *site) runAsOne(statements []string) {
	s.Helper()
	tx, err := s.db.BeginTx(s.ctx, nil)
	s.must(err)
	for _, statement := range statements {
		_, err := tx.ExecContext(s.ctx, statement)
		s.must(err)
	}
	s.must(tx.Commit())
}

// begin starts a transaction of the application with a statement, and returns how to go on with it.
func (s *site) begin(statement string) (commit, rollBack func() error) {
	s.Helper()
	tx, err := s.db.BeginTx(s.ctx, nil)
	s.must(err)
	_, err = tx.ExecContext(s.ctx, s.spell(statement))
	s.must(err)
	return tx.Commit, tx.Rollback
}

// instant is a time as a statement's argument.
func (s *site) instant(t time.Time) any {
	return s.dialect.Bind(value.Type{Kind: value.Timestamp}, value.FromTimestamp(t))
}

// query returns rows as sorted text that reads the same on every database.
func (s *site) query(query string) []string {
	s.Helper()
	rows, err := s.db.QueryContext(s.ctx, s.spell(query))
	if err != nil {
		s.Fatalf("%s: %v", query, err)
	}
	defer rows.Close()
	types, err := rows.ColumnTypes()
	s.must(err)
	values, dests := make([]any, len(types)), make([]any, len(types))
	for i := range values {
		dests[i] = &values[i]
	}
	var lines []string
	for rows.Next() {
		s.must(rows.Scan(dests...))
		cells := make([]string, len(values))
		for i, value := range values {
			cells[i] = cell(value, types[i].DatabaseTypeName())
		}
		lines = append(lines, strings.Join(cells, "|"))
	}
	s.must(rows.Err())
	slices.Sort(lines)
	return lines
}

// expect holds a query's rows against those wanted, in any order.
func (s *site) expect(query string, want ...string) {
	s.Helper()
	s.equal(query, s.query(query), slices.Sorted(slices.Values(want)))
}

// cell spells times in UTC, bools as 1 and 0, and decimals without zeros at the end.
func cell(value any, typeName string) string {
	var text string
	switch value := value.(type) {
	case nil:
		return null
	case time.Time:
		if typeName == "DATE" {
			return value.Format(time.DateOnly)
		}
		return value.UTC().Format(timeLayout)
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

// partitions lists the buckets that have a partition of a feed's staging, less those made ahead and never loaded.
func (s *site) partitions(feed string) (buckets []int64) {
	s.Helper()
	ahead := s.query("SELECT bucket_id FROM ctrl_bucket WHERE status IN ('created', 'loading')")
	names, err := s.dialect.Staging.Partitions(s.ctx, s.db, "stage_"+feed)
	s.must(err)
	for _, name := range names {
		if id, ours := dialect.BucketOf("stage_"+feed, name); ours && !slices.Contains(ahead, fmt.Sprint(id)) {
			buckets = append(buckets, id)
		}
	}
	slices.Sort(buckets)
	return buckets
}

// staging returns the table through which a user reaches a bucket's staged rows.
func (s *site) staging(feed string, bucket int64) string {
	return s.dialect.Table(s.dialect.Staging.Tables("stage_"+feed, []int64{bucket})[0])
}
