package format

import (
	"bytes"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/bucketgate/bucketgate/schema/value"
)

// SetCell is Set for formats in which all is text. A blank is NULL, and only a text keeps spaces around it.
func (b *Builder) SetCell(column int, text []byte) (err error) {
	isText := b.kinds[column] == value.Text
	if !isText && len(text) > 0 && (isPadding(text[0]) || isPadding(text[len(text)-1])) {
		text = bytes.TrimSpace(text)
	}
	if len(text) == 0 || len(b.nulls) > 0 && slices.Contains(b.nulls, string(text)) {
		return nil
	}
	b.current[column], err = b.converters[column].ConvertLoose(text, b.CommaLikely)
	if err != nil && (isText || !bytes.EqualFold(text, []byte("null")) && string(text) != `\N`) {
		return b.Reject(column, fmt.Errorf("%s %w", Quote(text), err))
	}
	return nil
}

// SetEmptyText gives a text column the empty text, which SetCell would take for NULL.
func (b *Builder) SetEmptyText(column int) { b.current[column] = value.FromText(nil) }

// SetBinary is Set for bytes that are no text, such as a packed decimal.
func (b *Builder) SetBinary(column int, raw []byte) (err error) {
	if b.current[column], err = b.converters[column].Convert(raw); err != nil {
		return b.Reject(column, fmt.Errorf("hex %.40X %w", raw, err))
	}
	return nil
}

// isPadding is a quick test of whether trimming may be needed. It is true beyond ASCII, because of the no-break space.
func isPadding(c byte) bool { return c <= ' ' || c >= utf8.RuneSelf }

// TrimSpaces drops the ASCII spaces at both ends.
func TrimSpaces(text []byte) []byte {
	for len(text) > 0 && text[len(text)-1] == ' ' {
		text = text[:len(text)-1]
	}
	for len(text) > 0 && text[0] == ' ' {
		text = text[1:]
	}
	return text
}
