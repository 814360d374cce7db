package csvfmt

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/bucketgate/bucketgate/gateway/internal/format"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/value"
)

// scanner reads one record. Its fields' names come from its file's header, from the feed, or from a header line in
// the message itself.
type scanner struct {
	splitter
	spec   spec
	rows   *format.Builder
	unread *format.UnreadFields

	contexts int    // Input.Contexts when the fields below were set
	header   []byte // the header line in the message, if the fields came from it
	fields   []field
	named    int  // the number of fields up to the last named one
	padded   bool // a space follows each separator
}

type field struct {
	columns []int
	unread  *int64 // counts the values of a field that no column reads
}

// NewScanner implements format.Spec.
func (s spec) NewScanner(_ *schema.Feed, rows *format.Builder, fields *format.UnreadFields) format.Scanner {
	return &scanner{spec: s, rows: rows, unread: fields, contexts: -1}
}

func (s *scanner) Scan(in *format.Input) error {
	if err := format.CheckUTF8(in.Body); err != nil {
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
	case format.IsBlank(record):
		return format.ErrEmpty
	case !format.IsBlank(rest):
		return fmt.Errorf("the message must hold one record, but goes on with %s", format.Quote(rest))
	}
	if err := s.checkCount(in.Feed); err != nil {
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
			// "" is an empty text. If the writer quotes every field it is NULL, which that writer cannot express
			// otherwise.
			if c := &in.Feed.Columns[column]; len(cell.text) == 0 && cell.quoted && !s.allQuoted && c.Type.Kind == value.Text && !c.Required {
				s.rows.SetEmptyText(column)
			} else if err := s.rows.SetCell(column, cell.text); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *scanner) checkCount(feed *schema.Feed) error {
	count := len(s.cells)
	for count > len(s.fields) && format.IsBlank(s.cells[count-1].text) {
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

// layOut maps fields to columns, and returns the message's body without its header line, if it has one.
func (s *scanner) layOut(in *format.Input) (record []byte, err error) {
	feed, header := in.Feed, in.Context.Header
	if s.spec.header && len(s.spec.names) == 0 && len(header) == 0 {
		return s.ownHeader(in)
	}
	if s.contexts == in.Contexts {
		return in.Body, nil
	}
	s.contexts, s.header, s.padded = -1, nil, false
	s.separator = s.spec.separators[0]
	if len(s.spec.separators) > 1 && in.Context.Separator != "" {
		s.separator = in.Context.Separator[0]
	}
	switch {
	case s.spec.byPosition():
		s.byPosition(feed)
	case len(header) == 0 || !s.spec.header:
		err = s.byName(feed, s.spec.names)
	default:
		if in.Charset != nil {
			header, err = in.Charset.AppendUTF8(nil, header)
		}
		err = cmp.Or(err, s.byHeader(feed, header))
	}
	s.rows.CommaLikely = s.separator == ';'
	if err == nil {
		s.contexts = in.Contexts
	}
	return in.Body, err
}

func (s *scanner) ownHeader(in *format.Input) (record []byte, err error) {
	end := bytes.IndexAny(in.Body, "\r\n")
	if end < 0 || format.IsBlank(in.Body[end:]) {
		return nil, errors.New("the message has no header line before its record; " +
			"give the format its fields' names, or header: false if they are in the order of the columns")
	}
	if header := in.Body[:end]; !bytes.Equal(header, s.header) || s.header == nil {
		found := s.spec.matchHeader(in.Feed, header)
		s.contexts, s.header, s.separator, s.rows.CommaLikely = -1, nil, found.separator, found.separator == ';'
		if !found.fits() {
			return nil, found.refusal(1)
		}
		if err := s.byHeader(in.Feed, header); err != nil {
			return nil, err
		}
		s.header = bytes.Clone(header)
	}
	return bytes.TrimLeft(in.Body[end:], "\r\n"), nil
}

func (s *scanner) byHeader(feed *schema.Feed, header []byte) error {
	if _, err := s.split(header); err != nil {
		return fmt.Errorf("the header: %w", err)
	}
	s.padded = len(s.cells) > 1 && !slices.ContainsFunc(s.cells[1:], func(c cell) bool { return !c.indented && len(c.text) > 0 })
	return s.byName(feed, s.names())
}

func (s *scanner) byName(feed *schema.Feed, names []string) error {
	columns, err := columnsByName(feed, names)
	if err != nil {
		return err
	}
	s.fields, s.named = make([]field, len(names)), 0
	for i, name := range names {
		if name != "" {
			s.named = i + 1
		}
		s.fields[i].columns = columns[i]
	}
	s.countUnread(names)
	return nil
}

func (s *scanner) byPosition(feed *schema.Feed) {
	s.named = 0
	for _, c := range feed.Columns {
		s.named = max(s.named, c.Span.End)
	}
	s.fields = make([]field, s.named)
	for column, c := range feed.Columns {
		if c.InBody() {
			s.fields[c.Span.Start].columns = append(s.fields[c.Span.Start].columns, column)
		}
	}
	s.countUnread(make([]string, s.named))
}

func (s *scanner) countUnread(names []string) {
	for i := range s.fields {
		if f := &s.fields[i]; len(f.columns) == 0 {
			f.unread = s.unread.Counter(nil, []byte(cmp.Or(names[i], "field "+strconv.Itoa(i+1))))
		}
	}
}
