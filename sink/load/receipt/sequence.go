package receipt

import (
	"context"
	"slices"
	"strings"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

// progressColumns are a bucketer.Progress, in the order in which it is read and written below.
const progressColumns = "highest_seq, newest_stamp, passed_seq, shared_to, doubt_to, born, born_commit, marked_at, mark_commit, " +
	"created, filter_hash, stored_seq, dense, deleted_count"

// sequenceTable has a row for each sequence of stamped receipts. Its ranges are the receipts that tables of format 1 had.
var sequenceTable = dialect.Table{Name: "ctrl_sequence", PrimaryKey: []string{"feed", "scope"}, Columns: slices.Concat(
	layout.Required(layout.Name, "feed"), layout.Required(layout.Scope, "scope"), layout.Required(layout.Number, "commit_no, "+progressColumns),
	layout.Optional(layout.Number, "ranges_to"), layout.Optional(layout.Receipts, "ranges"),
)}

func ReadSequences(ctx context.Context, r sqldb.Runner, where string, values ...any) (rows []Row, err error) {
	var row Row
	var p bucketer.Progress
	dests := []any{
		&row.Scope, &row.Commit, &p.Highest, &p.Newest, &p.Passed, &p.SharedTo, &p.DoubtTo, &p.Born, &p.BornCommit, &p.MarkedAt, &p.MarkCommit,
		&p.Created, &p.Filter, &p.Stored, &p.Dense, &p.Deleted,
	}
	err = r.Each(ctx, "SELECT scope, commit_no, "+progressColumns+" FROM ctrl_sequence WHERE "+where, values, dests, func() error {
		row.Progress = new(p)
		rows = append(rows, row)
		return nil
	})
	return rows, err
}

func StoreSequence(ctx context.Context, tx *sqldb.Tx, feed string, row Row) error {
	p := row.Progress
	values := sqldb.Args{
		int64(p.Highest), p.Newest, int64(p.Passed), int64(p.SharedTo), int64(p.DoubtTo), p.Born, p.BornCommit, p.MarkedAt, p.MarkCommit,
		p.Created, p.Filter, int64(p.Stored), layout.Flag(p.Dense), p.Deleted, row.Commit, feed, row.Scope,
	}
	return tx.Upsert(ctx,
		"UPDATE ctrl_sequence SET "+strings.ReplaceAll(progressColumns, ",", " = ?,")+" = ?, commit_no = ? WHERE feed = ? AND scope = ?",
		"INSERT INTO ctrl_sequence ("+progressColumns+", commit_no, feed, scope) VALUES (?"+strings.Repeat(", ?", len(values)-1)+")", values...)
}

// storeRanges replaces what tables of format 1 had of a sequence.
func storeRanges(ctx context.Context, tx *sqldb.Tx, feed, scope string, lists []bucketer.Ranges) error {
	var last uint64
	for _, r := range slices.Concat(lists...) {
		last = max(last, r.Last)
	}
	return tx.Exec(ctx, "UPDATE ctrl_sequence SET ranges = ?, ranges_to = ? WHERE feed = ? AND scope = ?",
		bucketer.StoredRanges{Lists: lists}.Encode(), int64(last), feed, scope)
}

// EndRanges is for a queue that was made again. Under a clock that is behind, ranges of stamps would vouch for its new messages.
func EndRanges(ctx context.Context, tx *sqldb.Tx, log Log, mark bucketer.Mark) error {
	lists, err := log.ranges(ctx, mark.Scope, 0)
	if err != nil || len(lists) == 0 {
		return err
	}
	for i, list := range lists {
		lists[i] = list.Before(mark.Born)
	}
	return storeRanges(ctx, tx, log.feed, mark.Scope, lists)
}
