package xmlfmt

import (
	"encoding/xml"
	"errors"
	"io"

	"github.com/bucketgate/bucketgate/gateway/internal/format"
)

// Walk passes every value of a message to v. If the XML is broken, it visits everything before the error.
func Walk(text []byte, v format.Visitor) error {
	s := &scanner{tokens: newDecoder(text)}
	for {
		token, err := s.token()
		if errors.Is(err, io.EOF) {
			return format.ErrEmpty
		} else if err != nil {
			return err
		}
		if start, ok := token.(xml.StartElement); ok {
			return s.walkElement(v, start, 1)
		}
	}
}

func (s *scanner) walkElement(v format.Visitor, start xml.StartElement, depth int) error {
	if depth > format.MaxDepth {
		return format.ErrTooDeep
	}
	v.Object()
	for _, a := range start.Attr {
		if !declaresNamespace(a) {
			v.Member("@" + a.Name.Local).Text(trimXML([]byte(a.Value)))
		}
	}
	var text []byte
	for leaf := true; ; {
		token, err := s.token()
		switch token := token.(type) {
		case xml.StartElement:
			leaf, err = false, s.walkElement(v.Member(token.Name.Local), token, depth+1)
		case xml.CharData:
			text = append(text, token...)
		case xml.EndElement:
			if leaf || !format.IsBlank(text) {
				v.Text(trimXML(text))
			}
			return nil
		}
		if err != nil {
			return err
		}
	}
}
