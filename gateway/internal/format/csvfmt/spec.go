// Package csvfmt implements the formats csv and tsv: their feed keys, decoding a record, and splitting a file into
// records.
package csvfmt

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/bucketgate/bucketgate/gateway/internal/format"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/document"
	"github.com/bucketgate/bucketgate/schema/feedfile"
)

// The formats' entries in the table of formats. They differ only in which separator is tried first.
var (
	CSV = feedfile.FormatKind{
		Name: "csv", Help: "Values between commas, or another separator.", Keys: keys, Read: reader(",;\t|"),
	}
	TSV = feedfile.FormatKind{Name: "tsv", Help: "Values between tabs.", Keys: keys, Read: reader("\t,;|")}
)

var keys = []feedfile.Key{
	{
		Name: "separator", Help: "One character, or tab. Without it the separator is found.",
		Value: `{"type": "string", "pattern": "^([^\"]|tab|\\\\t)$"}`,
	},
	{
		Name: "header", Help: "Whether a file starts with one. The default is true, unless there are names.",
		Value: feedfile.Flag,
	},
	{Name: "names", Help: "The fields' names, in order, where no header gives them.", Value: feedfile.Texts},
	feedfile.Skip,
}

// Format returns the format with one separator and no header.
func Format(separator byte) schema.Format {
	return schema.Format{Name: CSV.Name, Spec: spec{separators: []byte{separator}}}
}

type spec struct {
	separators []byte   // the candidates, likeliest first; only one if the feed declares it
	header     bool     // true if files start with a header
	names      []string // the fields' names, if there is no header
}

var _ format.Spec = spec{}

func reader(separators string) func(*document.Node, *schema.Format) feedfile.Format {
	return func(n *document.Node, _ *schema.Format) feedfile.Format {
		s := spec{separators: []byte(separators)}
		if declared := readSeparator(n.Get("separator")); declared != 0 {
			s.separators = []byte{declared}
		}
		s.names = n.Get("names").Texts()
		s.header = len(s.names) == 0
		if header := n.Get("header"); header != nil {
			s.header = header.Flag()
		}
		return s
	}
}

func readSeparator(n *document.Node) byte {
	text, ok := n.Text()
	switch {
	case !ok:
		return 0
	case text == "tab" || text == `\t`:
		return '\t'
	case len(text) > 1 || strings.ContainsAny(text, "\"\r\n\x00"):
		n.Report(fmt.Sprintf("%q cannot be a separator", text),
			`write one ASCII character in quotes, such as ";", or tab`)
	}
	return text[0]
}

// byPosition reports whether fields have no names, so that columns select them by number.
func (s spec) byPosition() bool { return !s.header && len(s.names) == 0 }

func (s spec) ReadFrom(column *document.Node, c *schema.Column, previous schema.Span) {
	switch {
	case s.header:
		feedfile.ReadFieldName(column, c, nil)
	case !s.byPosition():
		feedfile.ReadFieldName(column, c, s.names)
	default:
		position := previous.End + 1
		if from := column.Get("from"); from != nil {
			position = from.Number(1, math.MaxInt16)
		}
		c.From, c.Span = schema.Path{"field " + strconv.Itoa(position)}, schema.Span{Start: position - 1, End: position}
	}
}
