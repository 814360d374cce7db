package format

import (
	"fmt"
	"slices"

	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/value"
)

// keysDecoder rejects master data that has a NULL in its key and would otherwise reach no table, since a dimension
// cannot store it.
type keysDecoder struct {
	Decoder
	feed *schema.Feed
	keys [][]int // for each dimension deliverer, the columns of its key
}

// checkingKeys wraps d in a keysDecoder, if the feed has master data.
func checkingKeys(d Decoder, feed *schema.Feed) Decoder {
	if !slices.ContainsFunc(feed.Deliverers, func(to schema.Deliverer) bool { return to.Master != nil }) {
		return d
	}
	keys := make([][]int, len(feed.Deliverers))
	for i, to := range feed.Deliverers {
		if to.Master != nil {
			for _, c := range to.Master.Key {
				keys[i] = append(keys[i], feed.ColumnIndex(c.Name))
			}
		}
	}
	return keysDecoder{d, feed, keys}
}

func (d keysDecoder) Decode(m *source.Message) (Decoded, error) {
	decoded, err := d.Decoder.Decode(m)
	if err != nil {
		return Decoded{}, err
	}
	for line, row := range decoded.Rows {
		dimension, column := d.missingKey(row, decoded.NoLines)
		if column == nil {
			continue
		}
		place := fmt.Sprintf("column %q", column.Name)
		if column.Level > 0 {
			place += ", " + d.feed.RowName(decoded.Rows, line)
		}
		return Decoded{}, asReason(fmt.Errorf("%s: the key of %s is NULL, so the row would reach no table; "+
			"send the key, or give the feed a filter that is false for such rows", place, dimension))
	}
	return decoded, nil
}

// missingKey returns a key column that keeps a row from a dimension, or nil if some deliverer can use the row.
func (d keysDecoder) missingKey(row value.Row, noLines bool) (dimension string, column *schema.Column) {
	for i, key := range d.keys {
		to := &d.feed.Deliverers[i]
		if !d.feed.Selects(to, row, noLines) {
			continue
		}
		null := slices.IndexFunc(key, func(c int) bool { return row[c].IsNull() })
		if null < 0 {
			return "", nil
		}
		dimension, column = to.Name, &d.feed.Columns[key[null]]
	}
	return dimension, column
}
