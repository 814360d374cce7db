package format

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"

	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/charset"
)

const (
	contextVersion = 1
	gzipMark       = "\x1f\x8b\x08"
)

// fileContext is what source.Message.Context holds. It is stored with rejects, so its fields may only be added to.
// It has only what a file itself showed, and what a feed declares comes first.
type fileContext struct {
	Version    int               `json:"version"`
	Encoding   string            `json:"encoding,omitempty"`
	Separator  string            `json:"separator,omitempty"`
	Header     []byte            `json:"header,omitempty"` // the line as written
	Namespaces map[string]string `json:"namespaces,omitempty"`
}

func (c fileContext) encode() []byte {
	c.Version = contextVersion
	encoded, _ := json.Marshal(c) // texts and bytes cannot fail
	return encoded
}

// input is a message made ready for a scanner.
type input struct {
	feed *schema.Feed
	// body is UTF-8. Only a fixed-width record may still be in its character set, since positions count its bytes.
	body       []byte
	charset    *charset.Charset // of the payload; nil if nothing says
	converted  bool
	context    fileContext
	contexts   int // changes when context does
	encoded    []byte
	fileHad    *charset.Charset
	text       []byte
	gzip       gzip.Reader
	compressed bytes.Reader
	expanded   bytes.Buffer
}

func (in *input) read(m *source.Message) error {
	in.body, in.charset, in.converted = m.Body, nil, false
	if len(m.Context)+len(in.encoded) > 0 && !bytes.Equal(m.Context, in.encoded) {
		if err := in.setContext(m.Context); err != nil {
			return err
		}
	}
	if len(in.body) > len(gzipMark) && string(in.body[:len(gzipMark)]) == gzipMark && len(in.body) != in.feed.Options.RecordLength {
		if err := in.expand(); err != nil {
			return err
		}
	}
	if schema.ByteSize(len(in.body)) > maxMessageBytes {
		return fmt.Errorf("the message has more bytes than the limit of %s", maxMessageBytes)
	}
	return in.convert(m.Charset)
}

func (in *input) setContext(encoded []byte) error {
	var c fileContext
	if len(encoded) > 0 {
		if err := json.Unmarshal(encoded, &c); err != nil || c.Version != contextVersion {
			return fmt.Errorf("what was kept of the message's file is damaged, or from a later gateway: %s", quote(encoded))
		}
	}
	in.context, in.encoded, in.fileHad = c, encoded, charset.Named(c.Encoding)
	in.contexts++
	return nil
}

func (in *input) expand() error {
	in.compressed.Reset(in.body)
	in.expanded.Reset()
	err := in.gzip.Reset(&in.compressed)
	if err == nil {
		_, err = in.expanded.ReadFrom(io.LimitReader(&in.gzip, int64(maxMessageBytes)+1))
	}
	if err != nil {
		return fmt.Errorf("the message is broken gzip: %w", err)
	}
	in.body = in.expanded.Bytes()
	return nil
}

// convert believes the queue first, then a byte-order mark, then the feed, and last what the file showed.
func (in *input) convert(sentIn string) (err error) {
	options := &in.feed.Options
	if marked, length := charset.Marked(in.body); marked != nil && (options.RecordLength == 0 || len(in.body) > options.RecordLength) {
		in.body, in.charset = in.body[length:], marked
	}
	if sentIn != "" {
		// A mark also shows that a file in the feed's own encoding was saved again.
		in.charset, in.converted = charset.UTF8, sentIn != charset.UTF8.String() || isOwnEncoding(options.Encoding)
		return nil
	}
	if in.charset == nil {
		in.charset = options.Encoding
	}
	if in.charset == nil && in.feed.Format == schema.XML {
		if in.charset, err = declaredEncoding(in.body); err != nil {
			return err
		}
	}
	if in.charset = cmp.Or(in.charset, in.fileHad); !isOwnEncoding(in.charset) || in.feed.Format == schema.Fixed && !in.charset.IsUTF16() {
		return nil
	}
	if in.text, err = in.charset.AppendUTF8(in.text[:0], in.body); err != nil {
		return fmt.Errorf("text in %s: %w", in.charset, err)
	}
	in.body, in.converted = in.text, true
	return nil
}

func isOwnEncoding(c *charset.Charset) bool { return c != nil && c != charset.UTF8 }
