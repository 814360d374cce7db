package format

import (
	"bytes"
	"fmt"

	"github.com/bucketgate/bucketgate/schema"
)

// Bounds on the keys remembered for one object, so that odd messages cannot grow a scanner.
const (
	maxGuesses    = 2 * schema.MaxColumns
	maxGuessBytes = 128
)

// jsonScanner reads a message in one pass, led by the tree of fields that the feed's paths name.
type jsonScanner struct {
	jsonLexer
	rows    *builder
	root    *field
	unread  *unread
	objects uint64 // read so far, which gives each a number
}

// guess is a key as it was written, from its first quote to its colon.
type guess struct {
	text  []byte
	field *field // nil if no path names it
	count *int64 // of its arrivals, if no path names it
}

func newJSONScanner(feed *schema.Feed, rows *builder, fields *unread) scanner {
	return &jsonScanner{rows: rows, root: newFieldTree(feed), unread: fields}
}

func (s *jsonScanner) scan(in *input) error {
	s.reset(in.body)
	read := s.object
	if s.peek() != '{' {
		read = s.notMessage
	}
	if err := read(s.root); err != nil {
		return err
	}
	if err := s.end(); err != nil {
		return err
	}
	return checkUTF8(in.body)
}

func (s *jsonScanner) notMessage(*field) error {
	if s.at == len(s.data) {
		return errEmpty
	}
	text, err := s.skip()
	if err == nil {
		err = s.end()
	}
	if err != nil {
		return err
	}
	return fmt.Errorf("the message must be a JSON object, not %s", quote(text))
}

func (s *jsonScanner) object(f *field) error {
	s.objects++
	object := s.objects
	more, err := s.enter('}')
	for position := 0; more; position++ {
		child, err := s.member(f, position)
		switch {
		case err != nil:
		case child == nil:
			_, err = s.skip()
		case child.seenIn == object:
			err = child.reject(s.rows, fmt.Errorf("the key %q is given twice", child.path))
		case child.level > 0:
			child.seenIn = object
			err = s.repeated(child)
		default:
			child.seenIn = object
			err = s.value(child)
		}
		if err == nil {
			more, err = s.next('}')
		}
		if err != nil {
			return err
		}
	}
	if f.toLines != nil && f.toLines.seenIn != object {
		s.rows.lacking = true
	}
	return err
}

// member reads a key. Producers keep their order, so one comparison with the last message usually settles it.
func (s *jsonScanner) member(f *field, position int) (*field, error) {
	s.peek()
	if position < len(f.guesses) {
		if g := &f.guesses[position]; bytes.HasPrefix(s.data[s.at:], g.text) {
			if s.at += len(g.text); g.field == nil {
				*g.count++
			}
			return g.field, nil
		}
	}
	start := s.at
	name, escaped, err := s.key()
	if err != nil {
		return nil, err
	}
	if escaped {
		name, _ = s.unescape(name) // a lone surrogate gives nil, which no path names
	}
	child := f.children[string(name)]
	var count *int64
	if child == nil {
		count = s.unread.counter(f.path, name)
		*count++
	}
	if position <= len(f.guesses) && position < maxGuesses && s.at-start <= maxGuessBytes {
		if position == len(f.guesses) {
			f.guesses = append(f.guesses, guess{})
		}
		g := &f.guesses[position]
		g.text, g.field, g.count = append(g.text[:0], s.data[start:s.at]...), child, count
	}
	return child, nil
}

// repeated reads a level of the rows path, where anything but an array or null is one element.
func (s *jsonScanner) repeated(f *field) error {
	switch s.peek() {
	case 'n':
		return s.literal("null")
	case '[':
		more, err := s.enter(']')
		for more {
			if err := s.element(f); err != nil {
				return err
			}
			more, err = s.next(']')
		}
		return err
	}
	return s.element(f)
}

func (s *jsonScanner) element(f *field) error {
	if err := s.rows.open(f.level); err != nil {
		return err
	}
	if err := s.value(f); err != nil {
		return err
	}
	return s.rows.close(f.level)
}

func (s *jsonScanner) value(f *field) error {
	first := s.peek()
	switch {
	case first == 'n':
		return s.literal("null")
	case first == '{' && len(f.columns) == 0:
		return s.object(f)
	case first == '{' || first == '[' || len(f.columns) == 0:
		return s.misplaced(f, first)
	}
	text, how, escaped, err := s.scalar()
	if err == nil && escaped {
		text, err = s.unescape(text)
	}
	if err != nil {
		return f.reject(s.rows, err)
	}
	for _, column := range f.columns {
		if err := s.rows.set(column, text, how); err != nil {
			return err
		}
	}
	return nil
}

// misplaced rejects a value whose shape is not what the feed's paths expect.
func (s *jsonScanner) misplaced(f *field, first byte) error {
	text, err := s.skip()
	switch {
	case err != nil:
		return err
	case len(f.columns) == 0:
		return f.reject(s.rows, fmt.Errorf("%q must be an object, not %s", f.path, quote(text)))
	case first == '[':
		return s.rows.wrongType(f.columns[0], text, "an array")
	}
	return s.rows.wrongType(f.columns[0], text, "an object")
}
