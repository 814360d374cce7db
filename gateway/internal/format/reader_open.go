package format

import (
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/charset"
)

// foreignMarks start files that people give in place of a text.
var foreignMarks = [...][2]string{
	{"PK\x03\x04", "a ZIP archive or an Excel workbook; unpack it, or save it as CSV"},
	{"\xd0\xcf\x11\xe0", "an old Excel workbook; save it as CSV"},
	{"\x28\xb5\x2f\xfd", "compressed with Zstandard; unpack it, or use gzip"},
	{"\xfd7zXZ", "compressed with xz; unpack it, or use gzip"},
	{"\xff\xfe\x00\x00", "UTF-32; save it as UTF-8"},
	{"\x00\x00\xfe\xff", "UTF-32; save it as UTF-8"},
}

// open undoes what lies between a file's bytes and its records: gzip, a mark, an encoding in which the format's
// punctuation cannot be seen, and lines to skip.
func (r *Reader) open() error {
	if r.in.hasText(0, gzipMark) {
		r.in = newWindow(&unzipper{file: r.in})
	}
	for _, foreign := range foreignMarks {
		if r.in.hasText(0, foreign[0]) {
			return errors.New("the file is " + foreign[1])
		}
	}
	declared, marked := r.feed.Options.Encoding, r.markedCharset()
	switch set := cmp.Or(marked, declared); {
	case marked == charset.UTF8:
		r.charset = set.String()
	case set.KeepsASCII() || r.feed.Format == schema.Fixed && !set.IsUTF16():
		r.in.ebcdic = set.IsEBCDIC()
	default:
		r.in, r.charset, r.converted = newWindow(set.NewReader(r.in)), set.String(), true
	}
	for range r.feed.Options.Skip {
		if r.in.skipLine(); r.in.hasText(0, "\r\n") || r.in.hasText(0, "\r\x25") && r.in.ebcdic {
			r.in.take(1)
		}
		if !r.in.has(0) {
			if length := r.feed.Options.RecordLength; length > 0 && r.in.line == 1 && r.in.offset > int64(length) {
				return errors.New("skip counts lines, and would pass over the whole file, which has no line end; remove skip from the format")
			}
			break
		}
		r.in.take(1)
	}
	return nil
}

// markedCharset drops a byte-order mark. UTF-16 without one shows in the NUL beside its first letters.
func (r *Reader) markedCharset() *charset.Charset {
	in, options := r.in, &r.feed.Options
	if options.Encoding.IsEBCDIC() && options.RecordLength > 0 {
		return nil
	}
	if in.hasText(0, "\ufeff") || in.hasText(0, "\xff\xfe") || in.hasText(0, "\xfe\xff") {
		marked, length := charset.Marked(in.data)
		in.take(length)
		return marked
	}
	if options.Encoding != nil || options.RecordLength > 0 || !in.has(1) || (in.data[0] == 0) == (in.data[1] == 0) {
		return nil
	}
	switch {
	case in.data[0] == 0 && in.hasText(2, "\x00"):
		return charset.UTF16BE
	case in.data[1] == 0 && in.hasText(3, "\x00"):
		return charset.UTF16LE
	}
	return nil
}

// detectEncoding takes a file for Windows-1252, as spreadsheets save it, while its records are not UTF-8 and look
// Western. Any other record that is not UTF-8 stays as it is, and becomes a reject that names the encoding key.
func (r *Reader) detectEncoding(record []byte) {
	if r.feed.Options.Encoding != nil || r.charset != "" || r.seenUTF8 {
		return
	}
	found := r.context.Encoding
	switch {
	case isASCII(record):
	case utf8.Valid(record):
		found, r.seenUTF8 = "", true
	case looksWestern(record):
		found = charset.Windows1252.String()
	default:
		found = ""
	}
	if found != r.context.Encoding {
		r.context.Encoding = found
		r.contextChanged()
		if found != "" {
			r.notef("line %d is not UTF-8, and is read as %s; if that is wrong, set the format's encoding", r.in.line, found)
		}
	}
}

// lineCharset is what the window's text is in, or nil for UTF-8.
func (r *Reader) lineCharset() *charset.Charset {
	if r.charset != "" {
		return nil
	}
	return cmp.Or(r.feed.Options.Encoding, charset.Named(r.context.Encoding))
}

func isASCII(text []byte) bool { return utf8.RuneCount(text) == len(text) && utf8.Valid(text) }

// looksWestern is false for other scripts, whose words are runs of high bytes, and mostly for the code pages of DOS
// and the Mac, whose letters lie where Windows-1252 has rare signs.
func looksWestern(text []byte) bool {
	const commonSigns = "\x80\x85\x91\x92\x93\x94\x95\x96\x97\x99\x8a\x8c\x8e\x9a\x9c\x9e" // €…‘’“”•–—™ŠŒŽšœž
	run := 0
	for _, b := range text {
		if run++; b < utf8.RuneSelf {
			run = 0
		} else if run > 3 || b < 0xa0 && strings.IndexByte(commonSigns, b) < 0 {
			return false
		}
	}
	return true
}

// ErrBrokenGzip is the flaw of the last message of a file whose gzip is damaged or cut short.
var ErrBrokenGzip = errors.New("the rest of the file is lost to broken gzip")

// unzipper tells damage in a gzip file from a failure to read it.
type unzipper struct {
	file *window
	gzip *gzip.Reader
}

func (u *unzipper) Read(into []byte) (n int, err error) {
	if u.gzip == nil {
		u.gzip, err = gzip.NewReader(u.file)
	}
	if err == nil {
		n, err = u.gzip.Read(into)
	}
	if err == nil || errors.Is(err, io.EOF) {
		return n, err
	}
	return n, cmp.Or(u.file.failure(), fmt.Errorf("%w: %w", ErrBrokenGzip, err))
}
