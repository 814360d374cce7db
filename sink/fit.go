package sink

import (
	"fmt"
	"slices"
	"strings"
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
	if charset := f.store.dialect.Traits().Charset; charset != nil {
		if err := f.fitsCharset(charset, rows); err != nil {
			return err
		}
	}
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

func (f *Feed) fitsCharset(charset *dialect.Charset, rows []schema.Row) error {
	for i, c := range f.Columns {
		if c.Type.Kind != schema.Text {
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

// checkCharset refuses a feed whose definition, or the names in whose receipts, the database could not store as they are.
func (m *migration) checkCharset(feed *schema.Feed) {
	charset := m.dialect.Traits().Charset
	if r, lacks := charset.Lacks(feed.Definition() + fmt.Sprint(feed.Source.NATS)); lacks {
		m.refuse(feed, "the database's encoding, %s, has no %q; do without it, or move the warehouse to a database in UTF8", charset.Name, r)
	}
}

// storable keeps a reason or an error from failing on the database's encoding.
func storable(d dialect.Dialect, text string) string {
	charset := d.Traits().Charset
	if charset != nil && charset.Raw && len(text) > maxNote && utf8.RuneCountInString(text) <= maxNote {
		return strings.ToValidUTF8(text[:maxNote], "")
	}
	return charset.Approximate(text)
}
