// Package fixed implements fixed-width records: their feed keys, decoding a record, and splitting a file into records.
package fixed

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/bucketgate/bucketgate/gateway/internal/format"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/document"
	"github.com/bucketgate/bucketgate/schema/feedfile"
)

const maxRecordLength = 16 << 20

// Kind is the format's entry in the table of formats.
var Kind = feedfile.FormatKind{
	Name: "fixed",
	Help: "Fixed width.",
	Keys: []feedfile.Key{
		{
			Name: "record_length", Help: "Bytes in each record. Without it a record is a line.",
			Value: `{"type": "integer", "minimum": 1, "maximum": 16777216}`,
		},
		{
			Name: "positions", Help: "What a column's range counts.",
			Value: `{"enum": ["bytes", "characters"], "default": "bytes"}`,
		},
		feedfile.Skip,
		feedfile.Nulls,
	},
	Read: read,
}

type spec struct {
	length     int  // the length of each record; zero if records are lines
	characters bool // positions count characters, not bytes
}

var _ format.Spec = spec{}

func read(n *document.Node, f *schema.Format) feedfile.Format {
	s := spec{length: n.Get("record_length").Number(1, maxRecordLength)}
	s.characters = document.Choice(n.Get("positions"), "bytes", "characters") == "characters"
	if s.length > 0 && s.characters {
		n.Get("positions").Report("records of a fixed length count bytes", "remove positions or record_length")
	}
	f.RecordLength, f.CountsBytes = s.length, true
	return s
}

func (s spec) ReadFrom(column *document.Node, c *schema.Column, _ schema.Span) {
	const remedy = "write its first and last position, counted from 1, such as from: 1-8"
	from := column.Get("from")
	if from == nil {
		column.Report(fmt.Sprintf("%q has no place in the record", c.Name), remedy)
	}
	text, ok := from.Text()
	if !ok {
		return
	}
	firstText, lastText, isRange := strings.Cut(text, "-")
	if !isRange {
		lastText = firstText
	}
	first, _ := strconv.Atoi(strings.TrimSpace(firstText)) // on error, first is 0 or huge, and is refused below
	last, _ := strconv.Atoi(strings.TrimSpace(lastText))
	switch {
	case first < 1 || last < first || last > maxRecordLength:
		from.Report(fmt.Sprintf("%q is not a range", text), remedy)
	case s.length > 0 && last > s.length:
		from.Report(fmt.Sprintf("%s lies beyond the record's %d bytes", text, s.length), "correct it, or record_length")
	}
	c.From, c.Span = schema.Path{text}, schema.Span{Start: first - 1, End: last}
}
