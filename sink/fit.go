package sink

import (
	"slices"
	"unicode/utf8"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// tightTable is a table that the longest texts of its feed would overflow.
type tightTable struct {
	dialect.Table
	sources []int // for each column, the feed's column that fills it, or -1
}

func tightTables(d dialect.Dialect, feed *schema.Feed) (tight []tightTable) {
	for _, t := range distinctTables(d, feed) {
		if d.Overflow(t, func(column int) int { return longestText(t.Columns[column]) }) == nil {
			continue
		}
		sources := make([]int, len(t.Columns))
		for i, c := range t.Columns {
			sources[i] = slices.IndexFunc(feed.Columns, func(own schema.Column) bool { return own.Name == c.Name && own.Type == c.Type })
		}
		tight = append(tight, tightTable{t, sources})
	}
	return tight
}

func longestText(c dialect.Column) int { return utf8.UTFMax * c.Type.Length }

// Fits says why the database could not stage or deliver a message's rows, so that the loader can reject it before it
// holds up its bucket. For most feeds any row fits, and this costs nothing.
func (f *Feed) Fits(rows []schema.Row) error {
	for _, t := range f.tight {
		for _, row := range rows {
			err := f.store.dialect.Overflow(t.Table, func(column int) int {
				if source := t.sources[column]; source >= 0 {
					return len(row[source].Text())
				}
				return longestText(t.Columns[column])
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}
