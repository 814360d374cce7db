// Package receipt stores the numbered receipts of committed messages, how far each queue has been read, and the gaps in
// it. It writes them in its caller's transaction.
package receipt

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

// PageTable has the number and stamp of every message that came with both. Rows are only ever added.
var PageTable = dialect.Table{Name: "ctrl_receipt_page", PrimaryKey: []string{"feed", "scope", "last_seq", "commit_no"}, Columns: slices.Concat(
	layout.Required(layout.Name, "feed"), layout.Required(layout.Scope, "scope"), layout.Required(layout.Number, "last_seq, commit_no, first_seq, dense"), layout.Required(layout.Receipts, "receipts"),
)}

// inSpan finds the pages that may have numbers of a span. No page crosses the end of bucketer.PageOf, so few rows are read.
const inSpan = " FROM ctrl_receipt_page WHERE feed = ? AND scope = ? AND last_seq >= ? AND last_seq <= ? AND first_seq <= ?"

// Log reads a feed's stamped receipts, which are too many to keep in memory. It is safe for concurrent use.
type Log struct {
	store *sqldb.Store
	feed  string
	read  sqldb.Runner
}

// NewLog connects to nothing.
func NewLog(s *sqldb.Store, feed string) Log {
	return Log{store: s, feed: feed, read: s.Read}
}

// LogOf returns the feed's.
func LogOf(f *control.Feed) Log { return NewLog(f.Store, f.Name) }

func (l Log) On(r sqldb.Runner) Log {
	l.read = r
	return l
}

func (l Log) spanValues(scope string, span bucketer.Span) sqldb.Args {
	return sqldb.Args{l.feed, scope, int64(span.First), int64(bucketer.PageOf(span.Last).Last), int64(span.Last)}
}

// Commits returns the receipts that reach into a span, as one set for each commit and page.
func (l Log) Commits(ctx context.Context, scope string, span bucketer.Span) (commits []*bucketer.Receipts, err error) {
	err = l.collect(ctx, scope, span, func() *bucketer.Receipts {
		commits = append(commits, new(bucketer.Receipts))
		return commits[len(commits)-1]
	})
	return commits, err
}

// AddTo adds to a set the receipts that reach into a span.
func (l Log) AddTo(ctx context.Context, set *bucketer.Receipts, scope string, span bucketer.Span) error {
	return l.collect(ctx, scope, span, func() *bucketer.Receipts { return set })
}

// collect adds each stored row that reaches into a span to the set that next returns.
func (l Log) collect(ctx context.Context, scope string, span bucketer.Span, next func() *bucketer.Receipts) error {
	var data []byte
	err := l.read.Each(ctx, "SELECT "+l.read.Dialect.Long("receipts")+inSpan+" ORDER BY last_seq", l.spanValues(scope, span),
		[]any{&data}, func() error { return next().AddPage(scope, data) })
	if err != nil {
		return fmt.Errorf("read the receipts of %s: %w", scope, err)
	}
	lists, err := l.ranges(ctx, scope, span.First)
	for _, list := range lists {
		next().AddRanges(scope, list.Only(bucketer.Spans{span}))
	}
	return err
}

// ranges returns what tables of format 1 had of a sequence, unless all of it lies before a number.
func (l Log) ranges(ctx context.Context, scope string, from uint64) ([]bucketer.Ranges, error) {
	var data []byte
	err := l.read.One(ctx, "SELECT "+l.read.Dialect.Long("ranges")+" FROM ctrl_sequence WHERE feed = ? AND scope = ? AND ranges_to >= ?",
		sqldb.Args{l.feed, scope, int64(from)}, &data)
	if errors.Is(err, sqldb.ErrNoRow) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	stored, err := bucketer.DecodeRanges(data)
	return stored.Lists, err
}

// Progress returns how far a sequence has got.
func (l Log) Progress(ctx context.Context, scope string) (bucketer.Progress, error) {
	rows, err := ReadSequences(ctx, l.read, "feed = ? AND scope = ?", l.feed, scope)
	if err != nil || len(rows) == 0 {
		return bucketer.Progress{}, err
	}
	return *rows[0].Progress, nil
}

// Missing returns the numbers of a span that have no receipt in the present numbering, as a sequence's progress gives it.
func (l Log) Missing(ctx context.Context, scope string, p bucketer.Progress, span bucketer.Span) (bucketer.Spans, error) {
	if span.Empty() {
		return nil, nil
	}
	const present = inSpan + " AND commit_no >= ?"
	values := append(l.spanValues(scope, span), p.BornCommit)
	had, err := sqldb.Collect(ctx, l.read, "SELECT first_seq, last_seq"+present+" AND dense = 1", values,
		func(s *bucketer.Span) []any { return []any{&s.First, &s.Last} })
	if err != nil {
		return nil, err
	}
	if len(bucketer.Union(had).Missing(span)) == 0 {
		return nil, nil
	}
	var data []byte
	err = l.read.Each(ctx, "SELECT "+l.read.Dialect.Long("receipts")+present+" AND dense = 0", values, []any{&data}, func() error {
		var page bucketer.Receipts
		err := page.AddPage(scope, data)
		had = append(had, page.Spans(scope)...)
		return err
	})
	if err != nil {
		return nil, err
	}
	if p.BornCommit == 0 { // or the ranges are all of an earlier numbering
		lists, err := l.ranges(ctx, scope, span.First)
		if err != nil {
			return nil, err
		}
		had = append(had, numbersSince(lists, p.Born)...)
	}
	return bucketer.Union(had).Missing(span), nil
}

// numbersSince returns the numbers of the ranges that reach a stamp.
func numbersSince(lists []bucketer.Ranges, stamp int64) (numbers []bucketer.Span) {
	for _, r := range slices.Concat(lists...) {
		if r.MaxStamp >= stamp {
			numbers = append(numbers, r.Span)
		}
	}
	return numbers
}

// Tables are the control tables that this package keeps.
var Tables = []dialect.Table{gapTable, sequenceTable, PageTable, claimTable, Table}

// DigestScope starts the scope of a ctrl_receipt row that holds one commit's digests.
// Any other row holds all that is known of one sequence, and each commit replaces it. No stream's name has a slash.
const DigestScope = "digests/"

// Row is a row of ctrl_receipt, or with progress one of ctrl_sequence.
type Row struct {
	Scope    string
	Commit   int64
	Data     []byte
	Progress *bucketer.Progress
}

// Table has the receipts that a ledger keeps in memory: digests, and numbers without a stamp.
var Table = dialect.Table{Name: "ctrl_receipt", PrimaryKey: []string{"feed", "scope"}, Columns: slices.Concat(
	layout.Required(layout.Name, "feed"), layout.Required(layout.Scope, "scope"), layout.Required(layout.Number, "commit_no"),
	layout.Required(layout.Receipts, "receipts"), layout.Optional(layout.Timestamp, "confirmed_at"),
)}
