package format

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/convert"
	"github.com/bucketgate/bucketgate/schema/value"
)

// Token is what a format says about a value besides its text, as JSON marks numbers and bools.
type Token uint8

// The tokens.
const (
	AsText Token = iota
	AsNumber
	AsBool
)

// Builder makes rows from the values that a scanner finds, in any order.
//
// Level 0 is the message, and level n an element of the nth name in the feed's rows path. A column belongs to one
// level. Each element of the last level is a line; when an element closes, its values go to the lines within it.
type Builder struct {
	// CommaLikely says that a comma is probably the decimal mark, as where semicolons separate the fields.
	CommaLikely bool
	// LacksRows is set by a scanner when the message lacks the rows path, rather than having it empty.
	LacksRows bool

	feed       *schema.Feed
	converters []convert.Converter
	kinds      []value.Kind
	meta       []int // columns from outside the body
	nulls      []string
	levels     []level
	envelope   int // the levels up to this one have values of the message, and so cannot repeat
	linesMax   int
	stamps     bool // the feed has no event time of its own

	current  value.Row // the values of the open elements
	values   []value.Value
	lines    int
	rows     []value.Row
	loadedAt int64
}

type level struct {
	columns   []int // read from the message
	required  []int
	firstLine int // the first line that belongs to the open element
	elements  int // so far in this message
	numbering int // the column that numbers them, or 0 if there is none
}

var errRequired = errors.New("a value is required")

func newBuilder(feed *schema.Feed) *Builder {
	b := &Builder{
		feed:     feed,
		nulls:    feed.Format.Nulls,
		levels:   make([]level, len(feed.Rows)+1),
		linesMax: min(maxRows, maxValues/len(feed.Columns)),
		stamps:   feed.Columns[feed.EventTime].IsLoadTime(),
		current:  make(value.Row, len(feed.Columns)),
	}
	for i, c := range feed.Columns {
		b.converters = append(b.converters, convert.New(feed, i))
		b.kinds = append(b.kinds, c.Type.Kind)
		if c.IsElement() {
			b.levels[len(c.From)].numbering = i
		} else if c.Meta != "" {
			b.meta = append(b.meta, i)
		}
		if len(c.From) == 0 {
			continue
		}
		if !c.PerLine {
			b.envelope = max(b.envelope, c.From.Shared(feed.Rows))
		}
		l := &b.levels[b.levelOf(i)]
		l.columns = append(l.columns, i)
		if c.Required {
			l.required = append(l.required, i)
		}
	}
	return b
}

func (b *Builder) levelOf(column int) int {
	if c := &b.feed.Columns[column]; c.PerLine {
		return c.From.Shared(b.feed.Rows)
	}
	return 0
}

func (b *Builder) begin() {
	clear(b.current)
	clear(b.values) // or they would keep earlier messages alive
	b.values, b.lines, b.LacksRows = b.values[:0], 0, false
	for i := range b.levels {
		b.levels[i].elements = 0
	}
}

// Set gives a column of an open element its value. It keeps text.
func (b *Builder) Set(column int, text []byte, how Token) (err error) {
	switch converter := &b.converters[column]; {
	case how == AsNumber:
		b.current[column], err = converter.ConvertNumber(text)
	case how == AsBool && b.feed.Columns[column].Type.Kind != value.Bool:
		return b.WrongType(column, text, "a bool")
	default:
		b.current[column], err = converter.Convert(text)
	}
	if err != nil {
		return b.Reject(column, fmt.Errorf("%s %w", Quote(text), err))
	}
	return nil
}

// Lines is how many lines of the message have been closed.
func (b *Builder) Lines() int { return b.lines }

// WrongType rejects a value that is found to be an array, say.
func (b *Builder) WrongType(column int, text []byte, found string) error {
	return b.Reject(column, fmt.Errorf("%s is %s, not %s", Quote(text), found, b.feed.Columns[column].Type))
}

// Reject says which column of an open element is at fault.
func (b *Builder) Reject(column int, err error) error {
	return b.rejectLine(column, b.levels[b.levelOf(column)].firstLine, err)
}

func (b *Builder) rejectLine(column, line int, err error) error {
	c := &b.feed.Columns[column]
	if c.PerLine {
		return fmt.Errorf("column %q, line %d: %w", c.Name, line+1, err)
	}
	return fmt.Errorf("column %q: %w", c.Name, err)
}

// Open starts an element of a level above 0.
func (b *Builder) Open(depth int) error {
	l := &b.levels[depth]
	l.firstLine = b.lines
	l.elements++
	if l.elements > 1 && depth <= b.envelope {
		return fmt.Errorf("%q repeats, but holds a column that must have one value for each message", b.feed.Rows[:depth])
	}
	if l.numbering > 0 {
		b.current[l.numbering] = value.FromInt(int64(l.elements))
	}
	return nil
}

// Close ends the element that Open started.
func (b *Builder) Close(depth int) error {
	l := &b.levels[depth]
	if depth == len(b.feed.Rows) {
		if b.lines == b.linesMax {
			return fmt.Errorf("the message has more than the limit of %d lines", b.linesMax)
		}
		b.values = append(b.values, b.current...)
		b.lines++
	}
	if b.lines > l.firstLine {
		if err := b.checkRequired(l); err != nil {
			return err
		}
	}
	for _, column := range l.columns {
		for line := l.firstLine; line < b.lines; line++ {
			b.line(line)[column] = b.current[column]
		}
		b.current[column] = value.Value{}
	}
	return nil
}

func (b *Builder) line(n int) value.Row {
	width := len(b.current)
	return slices.Clip(b.values[n*width : (n+1)*width])
}

func (b *Builder) checkRequired(l *level) error {
	for _, column := range l.required {
		if b.current[column].IsNull() {
			return b.Reject(column, fmt.Errorf("%w, but %q is missing or null", errRequired, b.feed.Columns[column].From))
		}
	}
	return nil
}

// finish completes the message's own values, and then each line.
func (b *Builder) finish() (Decoded, error) {
	if err := b.checkRequired(&b.levels[0]); err != nil {
		return Decoded{}, err
	}
	if b.stamps {
		b.loadedAt = max(b.loadedAt+1, time.Now().UnixMicro())
		b.current[b.feed.EventTime] = value.FromInt(b.loadedAt)
	}
	if err := b.compute(b.current, false, 0); err != nil {
		return Decoded{}, err
	}
	if b.lines == 0 {
		b.rows = append(b.rows[:0], b.current)
		return Decoded{Rows: b.rows, NoLines: len(b.feed.Rows) > 0, lacksLines: b.LacksRows}, nil
	}
	return b.finishLines()
}

func (b *Builder) finishLines() (Decoded, error) {
	b.rows = b.rows[:0]
	var textBytes schema.ByteSize
	for n := range b.lines {
		row := b.line(n)
		for column := range row {
			if !b.feed.Columns[column].PerLine {
				row[column] = b.current[column]
			}
		}
		if err := b.compute(row, true, n); err != nil {
			return Decoded{}, err
		}
		for column := range row {
			textBytes += schema.ByteSize(len(row[column].Text()))
		}
		if textBytes > maxTextBytes {
			return Decoded{}, fmt.Errorf("by line %d the message's rows hold more text than the limit of %s", n+1, maxTextBytes)
		}
		b.rows = append(b.rows, row)
	}
	return Decoded{Rows: b.rows}, nil
}

// compute fills in either the computed columns of the message or those of one line.
func (b *Builder) compute(row value.Row, perLine bool, line int) (err error) {
	for _, column := range b.feed.Computed {
		c := &b.feed.Columns[column]
		if c.PerLine != perLine {
			continue
		}
		row[column], err = b.converters[column].Compute(row)
		if err == nil && c.Required && row[column].IsNull() {
			err = fmt.Errorf("%w, but the result is NULL", errRequired)
		}
		if err != nil {
			return b.rejectLine(column, line, fmt.Errorf("%s: %w", Quote([]byte(c.Expr.String())), err))
		}
	}
	return nil
}
