// Package infer writes a feed file for a sample. It sniffs the format, surveys each field, plans the columns, and
// then checks the file against the sample. Each step streams, and reads as the gateway does.
package infer

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/bucketgate/bucketgate/gateway/builtin"
	"github.com/bucketgate/bucketgate/gateway/internal/format"
	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/charset"
)

// Sample is a file of messages.
type Sample struct {
	Content  io.ReadSeeker
	File     string           // its name; empty if it has none
	Name     string           // for the feed; empty to make one from File
	Encoding *charset.Charset // nil to have it found
}

// Result is a feed file, and what it makes of its sample.
type Result struct {
	Text              []byte
	Notes             []string // the reader's
	Messages, Rejects int
	FirstReject       error // starts with the line
}

// Feed infers a feed file. It rejects only messages that are broken or beyond a limit, and counts those.
func Feed(sample Sample) (*Result, error) {
	s := &survey{Sample: sample}
	if err := s.sniff(); err != nil {
		return nil, err
	}
	if err := s.read(); err != nil {
		return nil, err
	}
	p := newPlan(s)
	if len(p.columns) == 0 {
		causes := append([]string{"the sample holds no value that a column could read"}, p.leftOut[:min(len(p.leftOut), 1)]...)
		return nil, cmp.Or(s.firstFlaw, errors.New(strings.Join(causes, "; ")))
	}
	return sample.check(p.write())
}

func (s Sample) check(text []byte) (*Result, error) {
	feed, err := builtin.Parser.Parse("the inferred feed", text)
	if err != nil {
		return nil, err
	}
	result, decoder := &Result{Text: text}, format.New(feed)
	err = s.each(feed, func(m *source.Message, file *format.Reader) bool {
		result.Messages++
		result.Notes = append(result.Notes, file.Notes()...)
		err := m.Flaw
		if err == nil {
			_, err = decoder.Decode(m)
		}
		if err != nil {
			result.Rejects++
			result.FirstReject = cmp.Or(result.FirstReject, atLine(file, err))
		}
		return true
	})
	return result, err
}

// each cuts the sample from its start, for as long as visit returns true.
func (s Sample) each(feed *schema.Feed, visit func(*source.Message, *format.Reader) bool) error {
	if _, err := s.Content.Seek(0, io.SeekStart); err != nil {
		return err
	}
	for file := format.NewReader(feed, s.Content); ; {
		m, err := file.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil || !visit(m, file) {
			return err
		}
	}
}

func atLine(file *format.Reader, err error) error { return fmt.Errorf("line %d: %w", file.Line(), err) }
