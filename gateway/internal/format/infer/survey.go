package infer

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/bucketgate/bucketgate/gateway/internal/format"
	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/schema"
)

const headBytes = 1 << 20 // from which the format is told

// survey is what a sample has shown.
type survey struct {
	Sample
	layout    schema.Feed // only the format and its options
	table     table       // of CSV
	fields    *tree
	oneLiners bool // each message is a line of its own
	firstFlaw error
}

func (s *survey) sniff() error {
	s.layout.Options.Encoding = s.Encoding
	if _, err := s.Content.Seek(0, io.SeekStart); err != nil {
		return err
	}
	head, whole, err := format.Head(&s.layout, s.Content, headBytes)
	head = bytes.TrimLeft(head, " \t\r\n\x1e")
	switch {
	case err != nil:
		return err
	case len(head) == 0:
		return errors.New("the sample is empty")
	case head[0] == '{' || head[0] == '[':
		s.layout.Format, s.oneLiners = schema.JSON, head[0] == '{'
	case head[0] == '<':
		s.layout.Format = schema.XML
		s.layout.Options.Message = messageElement(head, whole)
	case bytes.IndexByte(head[:min(len(head), 64)], 0) >= 0:
		return errors.New("the sample is binary, not JSON, CSV or XML; a fixed-width feed has to be written by hand")
	default:
		s.layout.Format = schema.CSV
		return s.sniffTable()
	}
	return nil
}

// messageElement goes down from the root through mere wrappers, to the element that repeats. An element with values
// of its own is a message, unless the file is so large that it must be a batch. The empty name stands for the root.
func messageElement(head []byte, whole bool) string {
	layout := &schema.Feed{Format: schema.XML}
	file := newTree(layout)
	// A head may end anywhere, and what comes before its break is all that is needed.
	_ = format.NewSurveyor(layout).Walk(&source.Message{Body: slices.Concat([]byte("<file>"), head), Charset: "UTF-8"}, file.root)
	roots := file.root.elements()
	if len(roots) != 1 || roots[0].repeats() {
		return ""
	}
	for f, name := roots[0], ""; ; {
		inner := f.elements()
		hasValues := slices.ContainsFunc(inner, func(f *field) bool { return len(f.members) == 0 })
		if len(inner) == 0 || hasValues && whole {
			return name
		}
		f = slices.MaxFunc(inner, func(a, b *field) int { return cmp.Compare(a.size(), b.size()) })
		switch {
		case len(f.members) == 0 || f.name() == roots[0].name() || len(inner) > 1 && whole && !f.repeats():
			return name
		case f.repeats():
			return f.name()
		}
		name = f.name()
	}
}

// read surveys all messages, and passes over the broken ones.
func (s *survey) read() error {
	s.fields = newTree(&s.layout)
	surveyor, lastLine, above := format.NewSurveyor(&s.layout), 0, s.table.above
	return s.each(&s.layout, func(m *source.Message, file *format.Reader) bool {
		var err error
		if s.layout.Format != schema.CSV {
			s.oneLiners = s.oneLiners && file.Line() > lastLine && !bytes.ContainsAny(m.Body, "\r\n")
			err, lastLine = surveyor.Walk(m, s.fields.root), file.Line()
		} else if above--; above < 0 {
			err = s.readRecord(surveyor, m)
		}
		if err != nil && s.firstFlaw == nil {
			s.firstFlaw = atLine(file, err)
		}
		return true
	})
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }
