package format

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"

	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/schema"
)

// Head returns about the first n bytes of a file's text, as a Reader would see them. What is not UTF-8 becomes a "?".
func Head(feed *schema.Feed, file io.Reader, n int) (head []byte, whole bool, err error) {
	r := NewReader(feed, file)
	if err := r.open(); err != nil {
		return nil, false, err
	}
	whole = !r.in.has(n)
	head = r.in.data
	if err := r.in.failure(); err != nil && len(head) == 0 {
		return nil, false, err
	}
	set := r.lineCharset()
	if set == nil && r.charset == "" {
		set, _ = declaredEncoding(head) // a Reader reports an unknown one
	}
	if isOwnEncoding(set) {
		if converted, err := set.AppendUTF8(nil, head); err == nil {
			head = converted
		}
	}
	return bytes.ToValidUTF8(head, []byte("?")), whole, nil
}

// Visitor is told what stands at one place of a JSON or XML message. The elements of an array share its place.
type Visitor interface {
	// Object starts a JSON object or an XML element.
	Object()
	// Member returns the visitor of a key, an element or an @attribute of the last Object.
	Member(name string) Visitor
	// Array starts a JSON array, which may be nested right inside another.
	Array(nested bool)
	// Text is a JSON string, or the text of an attribute or an element. White space between elements is none.
	Text(text []byte)
	// Literal is a JSON number or bool.
	Literal(text []byte)
}

// Surveyor reads all that messages hold, where a Decoder reads what columns ask for.
type Surveyor struct {
	in   input
	json jsonLexer
	xml  xmlScanner
	csv  csvSplitter
}

// NewSurveyor needs only the feed's format and its options.
func NewSurveyor(feed *schema.Feed) *Surveyor {
	return &Surveyor{in: input{feed: feed}, csv: csvSplitter{separator: feed.Options.Separator}}
}

func (s *Surveyor) read(m *source.Message) error {
	if m.Flaw != nil {
		return m.Flaw
	}
	if err := s.in.read(m); err != nil {
		return err
	}
	return checkUTF8(s.in.body)
}

// Cells returns the fields of a CSV record.
func (s *Surveyor) Cells(m *source.Message) ([]string, error) {
	if err := s.read(m); err != nil {
		return nil, err
	}
	if _, err := s.csv.split(s.in.body); err != nil {
		return nil, err
	}
	cells := make([]string, len(s.csv.cells))
	for i, cell := range s.csv.cells {
		cells[i] = string(cell.text)
	}
	return cells, nil
}

// Walk shows v a JSON or XML message. Broken JSON is not shown at all, and broken XML up to the break.
func (s *Surveyor) Walk(m *source.Message, v Visitor) error {
	if err := s.read(m); err != nil {
		return err
	}
	if s.in.feed.Format == schema.XML {
		return s.walkXML(v)
	}
	s.json.reset(s.in.body)
	if s.json.peek() != '{' {
		return (&jsonScanner{jsonLexer: s.json}).notMessage(nil)
	}
	if _, err := s.json.skip(); err != nil {
		return err
	}
	if err := s.json.end(); err != nil {
		return err
	}
	s.json.reset(s.in.body)
	s.walkJSON(v, false)
	return nil
}

// walkJSON drops the lexer's errors, since the grammar has been checked. A text with a lone surrogate is empty.
func (s *Surveyor) walkJSON(v Visitor, inArray bool) {
	switch l := &s.json; l.peek() {
	case '{':
		v.Object()
		for more, _ := l.enter('}'); more; more, _ = l.next('}') {
			name, _, _ := l.key()
			name, _ = l.unescape(name)
			s.walkJSON(v.Member(string(name)), false)
		}
	case '[':
		v.Array(inArray)
		for more, _ := l.enter(']'); more; more, _ = l.next(']') {
			s.walkJSON(v, true)
		}
	case '"':
		text, _, _ := l.quoted()
		text, _ = l.unescape(text)
		v.Text(text)
	default:
		if text, _ := l.skip(); text[0] != 'n' {
			v.Literal(text)
		}
	}
}

func (s *Surveyor) walkXML(v Visitor) error {
	for s.xml.tokens = newXMLDecoder(s.in.body); ; {
		token, err := s.xml.token()
		if errors.Is(err, io.EOF) {
			return errEmpty
		} else if err != nil {
			return err
		}
		if start, ok := token.(xml.StartElement); ok {
			return s.walkElement(v, start, 1)
		}
	}
}

func (s *Surveyor) walkElement(v Visitor, start xml.StartElement, depth int) error {
	if depth > maxDepth {
		return errTooDeep
	}
	v.Object()
	for _, a := range start.Attr {
		if !declaresNamespace(a) {
			v.Member("@" + a.Name.Local).Text(trimXML([]byte(a.Value)))
		}
	}
	var text []byte
	for leaf := true; ; {
		token, err := s.xml.token()
		switch token := token.(type) {
		case xml.StartElement:
			leaf, err = false, s.walkElement(v.Member(token.Name.Local), token, depth+1)
		case xml.CharData:
			text = append(text, token...)
		case xml.EndElement:
			if leaf || !isBlank(text) {
				v.Text(trimXML(text))
			}
			return nil
		}
		if err != nil {
			return err
		}
	}
}
