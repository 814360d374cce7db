// Package fit says whether a database can store a row, by its encoding and its limits on a row's size. It runs no SQL.
package fit

import (
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/value"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/target/kinds"
)

// tightTable is a table that the longest texts of its feed would overflow.
type tightTable struct {
	dialect.Table
	sources []int // for each column, the feed's column that fills it, or -1
}

func tightTables(d dialect.Dialect, feed *schema.Feed) (tight []tightTable) {
	for _, t := range kinds.DistinctTables(d, feed) {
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

// Check knows which rows of a feed its database cannot store.
type Check struct {
	*schema.Feed
	dialect dialect.Dialect
	tight   []tightTable
}

// New returns the check for a feed.
func New(f *control.Feed) *Check {
	return &Check{Feed: f.Feed, dialect: f.Store.Dialect, tight: tightTables(f.Store.Dialect, f.Feed)}
}

// Fits says why the database could not stage or deliver a message's rows, so that the loader can reject it before it
// holds up its bucket. For most feeds any row fits, and this costs nothing.
func (f *Check) Fits(rows []value.Row) error {
	if charset := f.dialect.Traits().Charset; charset != nil {
		if err := f.fitsCharset(charset, rows); err != nil {
			return err
		}
	}
	for _, t := range f.tight {
		for _, row := range rows {
			err := f.dialect.Overflow(t.Table, func(column int) int {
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

func (f *Check) fitsCharset(charset *dialect.Charset, rows []value.Row) error {
	for i, c := range f.Columns {
		if c.Type.Kind != value.Text {
			continue
		}
		for _, row := range rows {
			text := row[i].Text()
			if r, lacks := charset.Lacks(string(text)); lacks {
				return fmt.Errorf("%s: the database's encoding, %s, has no character %U", c.Name, charset.Name, r)
			}
			if charset.Raw && len(text) > c.Type.Length {
				return fmt.Errorf("%s: it has %d bytes, and in the database's encoding, %s, a %s holds %d", c.Name, len(text), charset.Name, c.Type, c.Type.Length)
			}
		}
	}
	return nil
}
