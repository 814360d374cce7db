package sink

import (
	"context"
	"slices"
	"strings"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// progressColumns are a bucketer.Progress, in the order in which it is read and written below.
const progressColumns = "highest_seq, newest_stamp, passed_seq, shared_to, doubt_to, born, born_commit, marked_at, mark_commit, " +
	"created, filter_hash, stored_seq, dense, deleted_count"

// sequenceTable has a row for each sequence of stamped receipts. Its ranges are the receipts that tables of format 1 had.
var sequenceTable = dialect.Table{Name: "ctrl_sequence", PrimaryKey: []string{"feed", "scope"}, Columns: slices.Concat(
	required(nameType, "feed"), required(scopeType, "scope"), required(numberType, "commit_no, "+progressColumns),
	optional(numberType, "ranges_to"), optional(receiptsType, "ranges"),
)}

func readSequences(ctx context.Context, r sqlRunner, where string, values ...any) (rows []receiptRow, err error) {
	var row receiptRow
	var p bucketer.Progress
	dests := []any{
		&row.scope, &row.commit, &p.Highest, &p.Newest, &p.Passed, &p.SharedTo, &p.DoubtTo, &p.Born, &p.BornCommit, &p.MarkedAt, &p.MarkCommit,
		&p.Created, &p.Filter, &p.Stored, &p.Dense, &p.Deleted,
	}
	err = r.each(ctx, "SELECT scope, commit_no, "+progressColumns+" FROM ctrl_sequence WHERE "+where, values, dests, func() error {
		row.progress = new(p)
		rows = append(rows, row)
		return nil
	})
	return rows, err
}

func (tx *transaction) storeSequence(ctx context.Context, feed string, row receiptRow) error {
	p := row.progress
	values := args{
		int64(p.Highest), p.Newest, int64(p.Passed), int64(p.SharedTo), int64(p.DoubtTo), p.Born, p.BornCommit, p.MarkedAt, p.MarkCommit,
		p.Created, p.Filter, int64(p.Stored), flag(p.Dense), p.Deleted, row.commit, feed, row.scope,
	}
	return tx.upsert(ctx,
		"UPDATE ctrl_sequence SET "+strings.ReplaceAll(progressColumns, ",", " = ?,")+" = ?, commit_no = ? WHERE feed = ? AND scope = ?",
		"INSERT INTO ctrl_sequence ("+progressColumns+", commit_no, feed, scope) VALUES (?"+strings.Repeat(", ?", len(values)-1)+")", values...)
}

// storeRanges replaces what tables of format 1 had of a sequence.
func (tx *transaction) storeRanges(ctx context.Context, feed, scope string, lists []bucketer.Ranges) error {
	var last uint64
	for _, r := range slices.Concat(lists...) {
		last = max(last, r.Last)
	}
	return tx.exec(ctx, "UPDATE ctrl_sequence SET ranges = ?, ranges_to = ? WHERE feed = ? AND scope = ?",
		bucketer.StoredRanges{Lists: lists}.Encode(), int64(last), feed, scope)
}

// endRanges is for a queue that was made again. Under a clock that is behind, ranges of stamps would vouch for its new messages.
func (tx *transaction) endRanges(ctx context.Context, log ReceiptLog, mark bucketer.Mark) error {
	lists, err := log.ranges(ctx, mark.Scope, 0)
	if err != nil || len(lists) == 0 {
		return err
	}
	for i, list := range lists {
		lists[i] = list.Before(mark.Born)
	}
	return tx.storeRanges(ctx, log.feed, mark.Scope, lists)
}

// flag is a truth value as control tables store it.
func flag(is bool) int64 {
	if is {
		return 1
	}
	return 0
}
