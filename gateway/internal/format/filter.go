package format

import (
	"fmt"

	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/schema/expr"
)

// filteringDecoder leaves out the rows that a feed's filter does not keep.
type filteringDecoder struct {
	Decoder
	filter *expr.Expr
}

func (d filteringDecoder) Decode(m *source.Message) (Decoded, error) {
	decoded, err := d.Decoder.Decode(m)
	if err != nil {
		return Decoded{}, err
	}
	kept := decoded.Rows[:0]
	for line, row := range decoded.Rows {
		keeps, err := d.filter.IsTrue(row)
		if err != nil {
			place := "filter"
			if len(decoded.Rows) > 1 {
				place = fmt.Sprintf("filter, line %d", line+1)
			}
			return Decoded{}, asReason(fmt.Errorf("%s: %s: %w", place, Quote([]byte(d.filter.String())), err))
		}
		if keeps {
			kept = append(kept, row)
		}
	}
	decoded.Rows = kept
	return decoded, nil
}
