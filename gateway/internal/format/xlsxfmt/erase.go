package xlsxfmt

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/bucketgate/bucketgate/gateway/internal/format"
	"github.com/bucketgate/bucketgate/schema"
)

// NewEraser implements format.Spec. It leaves the erased cells out of the row.
func (spec) NewEraser(feed *schema.Feed) format.EraseFunc {
	isErased := func(name string, _ json.RawMessage) bool {
		return slices.ContainsFunc(feed.Erased, func(c schema.Column) bool { return schema.FieldKey(c.From[0]) == schema.FieldKey(name) })
	}
	return func(dst []byte, in *format.Input) []byte {
		var cells map[string]json.RawMessage
		if json.Unmarshal(in.Body, &cells) != nil {
			return append(dst, in.Body...)
		}
		maps.DeleteFunc(cells, isErased)
		row, _ := json.Marshal(cells) // the cells have just been read as JSON
		return append(dst, row...)
	}
}
