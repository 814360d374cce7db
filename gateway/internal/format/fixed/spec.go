// Package fixed implements fixed-width records: their feed keys, decoding a record, and splitting a file into records.
package fixed

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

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
			Name: "record_length", Help: "Bytes in each record, or how its end is found. Without it a record is a line.",
			Value: `{"anyOf": [{"type": "integer", "minimum": 1, "maximum": 16777216}, {"enum": ["variable", "blocked", "message"]}]}`,
		},
		{
			Name: "positions", Help: "What a column's range counts.",
			Value: `{"enum": ["bytes", "characters"], "default": "bytes"}`,
		},
		occursKey,
		feedfile.Skip,
	},
	Read: read,
}

// framing is how the end of a record is found, where records are neither lines nor of one length.
type framing string

const (
	variable     framing = "variable" // each record starts with a record descriptor word
	blocked      framing = "blocked"  // variable records are in blocks, each starting with a block descriptor word
	wholeMessage framing = "message"  // a message is one record
)

type spec struct {
	length     int // the length of each record, or zero
	framing    framing
	characters bool // positions count characters, not bytes
	declared   bool // the feed says what positions count
	tables     []*table
}

var (
	_ format.Spec           = spec{}
	_ feedfile.NestedFormat = spec{}
)

func read(n *document.Node, f *schema.Format) feedfile.Format {
	var s spec
	if length := n.Get("record_length"); length != nil && strings.ContainsFunc(length.Raw, unicode.IsLetter) {
		s.framing = document.Choice(length, variable, blocked, wholeMessage)
	} else {
		s.length = length.Number(1, maxRecordLength)
	}
	f.RecordLength, f.AnyBytes, f.CountsBytes = s.length, s.length > 0 || s.framing != "", true
	s.characters = document.Choice(n.Get("positions"), "bytes", "characters") == "characters"
	s.declared = n.Get("positions") != nil
	if f.AnyBytes && s.characters {
		n.Get("positions").Report("records of a fixed length count bytes", "remove positions or record_length")
	}
	if s.framing != "" && f.Skip > 0 {
		n.Get("skip").Report("skip counts lines, and these records are not lines", "remove it, and filter such records out")
	}
	s.readTables(n.Get("occurs"))
	return s
}

const rangeRemedy = "write its first and last position, counted from 1, such as from: 1-8"

func (s spec) ReadFrom(column *document.Node, c *schema.Column, _ schema.Span) {
	from := column.Get("from")
	if from == nil {
		column.Report(fmt.Sprintf("%q has no place in the record", c.Name), rangeRemedy)
	}
	text, ok := from.Text()
	if !ok {
		return
	}
	c.From = strings.Split(text, ".")
	path := c.From[:len(c.From)-1]
	within := s.table(path)
	switch {
	case len(path) > 0 && within == nil:
		from.Report(fmt.Sprintf("%q is not a range, and the format's occurs has no %q", text, path), rangeRemedy)
		return
	case within != nil && !within.inRows:
		from.Report(fmt.Sprintf("%q repeats, but is not in rows", path), "add it there")
	}
	c.Span = s.readRange(from, c.From[len(path)], within)
	for _, t := range s.tables {
		t.checkCounter(from, c, within)
	}
}

// readRange reads a range of positions in the record, or in one element of an OCCURS table.
func (s spec) readRange(n *document.Node, text string, within *table) schema.Span {
	firstText, lastText, isRange := strings.Cut(text, "-")
	if !isRange {
		lastText = firstText
	}
	first, _ := strconv.Atoi(strings.TrimSpace(firstText)) // on error, first is 0 or huge, and is refused below
	last, _ := strconv.Atoi(strings.TrimSpace(lastText))
	switch {
	case first < 1 || last < first || last > maxRecordLength:
		n.Report(fmt.Sprintf("%q is not a range", text), rangeRemedy)
	case within != nil && last > within.width():
		n.Report(fmt.Sprintf("%s lies beyond the %d bytes of an element of %q", text, within.width(), within.path),
			"count from the start of the element")
	case s.length > 0 && last > s.length:
		n.Report(fmt.Sprintf("%s lies beyond the record's %d bytes", text, s.length), "correct it, or record_length")
	}
	return schema.Span{Start: first - 1, End: last}
}
