package sqlite

import (
	"context"
	"regexp"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// overtakingTriggers describes the application's triggers that write to the captured table and are newer than ours.
// SQLite fires the newest trigger first, so their change would be queued before the change that caused it.
func overtakingTriggers(ctx context.Context, q dialect.Querier, c dialect.Capture) (found []string, err error) {
	rows, err := q.QueryContext(ctx, `SELECT name, sql FROM sqlite_schema
		WHERE type = 'trigger' AND tbl_name = ? COLLATE NOCASE
		AND rowid > (SELECT rowid FROM sqlite_schema WHERE type = 'trigger' AND name = ?)`, c.Table.Bare, c.Queue+".insert")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var name, text string
		if err := rows.Scan(&name, &text); err != nil {
			return nil, err
		}
		if writesTo(text, c.Table.Bare) {
			found = append(found, "the trigger "+name+" is newer than ours, so changes may have arrived out of order")
		}
	}
	return found, rows.Err()
}

// writesTo reports whether a trigger's statement changes a table.
func writesTo(trigger, table string) bool {
	const write = `(?i)\b(update(\s+or\s+\w+)?|into|delete\s+from)\s+["\x60\[]?`
	return regexp.MustCompile(write + regexp.QuoteMeta(table) + `\W`).MatchString(trigger)
}
