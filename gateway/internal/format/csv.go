package format

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/value"
)

// csvScanner reads one record. Its fields' names come from its file's header, from the feed, or from a header line in
// the message itself.
type csvScanner struct {
	csvSplitter
	rows   *builder
	unread *unread

	contexts int    // of the input, when the fields below were made
	header   []byte // the message's own, if they were made from it
	fields   []csvField
	named    int  // fields up to the last with a name
	padded   bool // a space follows each separator
}

type csvField struct {
	columns []int
	unread  *int64 // set if there is no column
}

func newCSVScanner(_ *schema.Feed, rows *builder, fields *unread) scanner {
	return &csvScanner{rows: rows, unread: fields, contexts: -1}
}

func (s *csvScanner) scan(in *input) error {
	if err := checkUTF8(in.body); err != nil {
		return err
	}
	record, err := s.layOut(in)
	if err != nil {
		return err
	}
	rest, err := s.split(record)
	switch {
	case err != nil:
		return err
	case isBlank(record):
		return errEmpty
	case !isBlank(rest):
		return fmt.Errorf("the message must hold one record, but goes on with %s", quote(rest))
	}
	if err := s.checkCount(in.feed); err != nil {
		return err
	}
	for i, cell := range s.cells[:min(len(s.cells), len(s.fields))] {
		if s.padded && !cell.quoted {
			cell.text = bytes.TrimPrefix(cell.text, []byte(" "))
		}
		f := &s.fields[i]
		if f.unread != nil && len(cell.text) > 0 {
			*f.unread++
		}
		for _, column := range f.columns {
			// "" is an empty text, unless the writer quotes everything and so cannot say NULL in any other way.
			if c := &in.feed.Columns[column]; len(cell.text) == 0 && cell.quoted && !s.allQuoted && c.Type.Kind == value.Text && !c.Required {
				s.rows.current[column] = value.FromText(nil)
			} else if err := s.rows.setCell(column, cell.text); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *csvScanner) checkCount(feed *schema.Feed) error {
	count := len(s.cells)
	for count > len(s.fields) && isBlank(s.cells[count-1].text) {
		count--
	}
	if count >= s.named && (count <= len(s.fields) || feed.Partial) {
		return nil
	}
	remedy := "a value that holds the separator needs quotes"
	if count < s.named {
		remedy = "it may be cut short, or need the format's separator key"
	}
	return fmt.Errorf("the record has %d fields between %q, where %d are expected; %s", count, s.separator, s.named, remedy)
}

// layOut finds out which column reads which field, and returns the body without any header.
func (s *csvScanner) layOut(in *input) (record []byte, err error) {
	feed, header := in.feed, in.context.Header
	if feed.Options.Header && len(feed.Options.Names) == 0 && len(header) == 0 {
		return s.ownHeader(in)
	}
	if s.contexts == in.contexts {
		return in.body, nil
	}
	s.contexts, s.header, s.padded = -1, nil, false
	s.separator = separators(feed)[0]
	if feed.Options.Separator == 0 && in.context.Separator != "" {
		s.separator = in.context.Separator[0]
	}
	switch {
	case feed.ByPosition():
		s.byPosition(feed)
	case len(header) == 0 || !feed.Options.Header:
		err = s.byName(feed, feed.Options.Names)
	default:
		if in.charset != nil {
			header, err = in.charset.AppendUTF8(nil, header)
		}
		err = cmp.Or(err, s.byHeader(feed, header))
	}
	if s.rows.commaLikely = s.separator == ';'; err == nil {
		s.contexts = in.contexts
	}
	return in.body, err
}

func (s *csvScanner) ownHeader(in *input) (record []byte, err error) {
	end := bytes.IndexAny(in.body, "\r\n")
	if end < 0 || isBlank(in.body[end:]) {
		return nil, errors.New("the message has no header line before its record; " +
			"give the format its fields' names, or header: false if they are in the order of the columns")
	}
	if header := in.body[:end]; !bytes.Equal(header, s.header) || s.header == nil {
		found := matchHeader(in.feed, header)
		s.contexts, s.header, s.separator, s.rows.commaLikely = -1, nil, found.separator, found.separator == ';'
		if !found.fits() {
			return nil, found.refusal(1)
		}
		if err := s.byHeader(in.feed, header); err != nil {
			return nil, err
		}
		s.header = bytes.Clone(header)
	}
	return bytes.TrimLeft(in.body[end:], "\r\n"), nil
}

func (s *csvScanner) byHeader(feed *schema.Feed, header []byte) error {
	if _, err := s.split(header); err != nil {
		return fmt.Errorf("the header: %w", err)
	}
	s.padded = len(s.cells) > 1 && !slices.ContainsFunc(s.cells[1:], func(c csvCell) bool { return !c.indented && len(c.text) > 0 })
	return s.byName(feed, s.names())
}

func (s *csvScanner) byName(feed *schema.Feed, names []string) error {
	columns, err := columnsByName(feed, names)
	if err != nil {
		return err
	}
	s.fields, s.named = make([]csvField, len(names)), 0
	for i, name := range names {
		if name != "" {
			s.named = i + 1
		}
		s.fields[i].columns = columns[i]
	}
	s.countUnread(names)
	return nil
}

func (s *csvScanner) byPosition(feed *schema.Feed) {
	s.named = 0
	for _, c := range feed.Columns {
		s.named = max(s.named, c.Span.End)
	}
	s.fields = make([]csvField, s.named)
	for column, c := range feed.Columns {
		if c.InBody() {
			s.fields[c.Span.Start].columns = append(s.fields[c.Span.Start].columns, column)
		}
	}
	s.countUnread(make([]string, s.named))
}

func (s *csvScanner) countUnread(names []string) {
	for i := range s.fields {
		if f := &s.fields[i]; len(f.columns) == 0 {
			f.unread = s.unread.counter(nil, []byte(cmp.Or(names[i], "field "+strconv.Itoa(i+1))))
		}
	}
}
