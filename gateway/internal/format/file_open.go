package format

import (
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/bucketgate/bucketgate/schema/charset"
)

// foreignMarks are the magic numbers of binary files that users may supply by mistake, each with advice.
var foreignMarks = [...][2]string{
	{"PK\x03\x04", "a ZIP archive or an Excel workbook; unpack it, or use the format xlsx"},
	{"\xd0\xcf\x11\xe0", "an old Excel workbook; save it as CSV"},
	{"\x28\xb5\x2f\xfd", "compressed with Zstandard; unpack it, or use gzip"},
	{"\xfd7zXZ", "compressed with xz; unpack it, or use gzip"},
	{"\xff\xfe\x00\x00", "UTF-32; save it as UTF-8"},
	{"\x00\x00\xfe\xff", "UTF-32; save it as UTF-8"},
}

// open prepares a file for cutting. It decompresses gzip, removes a byte-order mark, converts an encoding that is not
// ASCII-compatible, and skips the lines that the feed says to skip.
func (f *File) open() error {
	if f.In.HasText(0, gzipMark) {
		f.In = newWindow(&unzipper{file: f.In})
	}
	if unpacker, ok := f.Feed.Format.Spec.(Unpacker); ok {
		text, err := unpacker.Unpack(f)
		if err == nil {
			f.In, f.Charset = newWindow(text), charset.UTF8.String()
		}
		return err
	}
	for _, foreign := range foreignMarks {
		if f.In.HasText(0, foreign[0]) {
			return errors.New("the file is " + foreign[1])
		}
	}
	declared, marked := f.Feed.Format.Encoding, f.markedCharset()
	switch set := cmp.Or(marked, declared); {
	case marked == charset.UTF8:
		f.Charset = set.String()
	case set.KeepsASCII() || f.Feed.Format.CountsBytes && !set.IsUTF16():
		f.In.EBCDIC = set.IsEBCDIC()
	default:
		f.In, f.Charset, f.Converted = newWindow(set.NewReader(f.In)), set.String(), true
	}
	for range f.Feed.Format.Skip {
		if f.In.skipLine(); f.In.HasText(0, "\r\n") || f.In.HasText(0, "\r\x25") && f.In.EBCDIC {
			f.In.Take(1)
		}
		if !f.In.Has(0) {
			if length := f.Feed.Format.RecordLength; length > 0 && f.In.Line == 1 && f.In.offset > int64(length) {
				return errors.New("skip counts lines, and would pass over the whole file, which has no line end; remove skip from the format")
			}
			break
		}
		f.In.Take(1)
	}
	return nil
}

// markedCharset consumes a byte-order mark and returns its encoding, or nil. It recognizes UTF-16 without one by the
// NULs beside its first letters.
func (f *File) markedCharset() *charset.Charset {
	in, options := f.In, &f.Feed.Format
	if options.Encoding.IsEBCDIC() && options.RecordLength > 0 {
		return nil
	}
	if in.HasText(0, "\ufeff") || in.HasText(0, "\xff\xfe") || in.HasText(0, "\xfe\xff") {
		marked, length := charset.Marked(in.Data)
		in.Take(length)
		return marked
	}
	if options.Encoding != nil || options.RecordLength > 0 || !in.Has(1) || (in.Data[0] == 0) == (in.Data[1] == 0) {
		return nil
	}
	switch {
	case in.Data[0] == 0 && in.HasText(2, "\x00"):
		return charset.UTF16BE
	case in.Data[1] == 0 && in.HasText(3, "\x00"):
		return charset.UTF16LE
	}
	return nil
}

// DetectEncoding assumes Windows-1252, which spreadsheets use, while a file's records are not UTF-8 and look Western.
// Any other record that is not UTF-8 is left unchanged, and becomes a reject that mentions the encoding key.
func (f *File) DetectEncoding(record []byte) {
	if f.Feed.Format.Encoding != nil || f.Charset != "" || f.seenUTF8 {
		return
	}
	found := f.Context.Encoding
	switch {
	case isASCII(record):
	case utf8.Valid(record):
		found, f.seenUTF8 = "", true
	case looksWestern(record):
		found = charset.Windows1252.String()
	default:
		found = ""
	}
	if found != f.Context.Encoding {
		f.Context.Encoding = found
		f.ContextChanged()
		if found != "" {
			f.Notef("line %d is not UTF-8, and is read as %s; if that is wrong, set the format's encoding", f.In.Line, found)
		}
	}
}

// LineCharset returns the encoding of the window's text, or nil for UTF-8.
func (f *File) LineCharset() *charset.Charset {
	if f.Charset != "" {
		return nil
	}
	return cmp.Or(f.Feed.Format.Encoding, charset.Named(f.Context.Encoding))
}

func isASCII(text []byte) bool { return utf8.RuneCount(text) == len(text) && utf8.Valid(text) }

// looksWestern guesses whether text is Windows-1252. It is false for other scripts, whose words are runs of high bytes.
// It is mostly false for the DOS and Mac code pages, whose letters use bytes that are rare in Windows-1252.
func looksWestern(text []byte) bool {
	const commonSigns = "\x80\x85\x91\x92\x93\x94\x95\x96\x97\x99\x8a\x8c\x8e\x9a\x9c\x9e" // €…‘’“”•–—™ŠŒŽšœž
	run := 0
	for _, b := range text {
		run++
		if b < utf8.RuneSelf {
			run = 0
		} else if run > 3 || b < 0xa0 && strings.IndexByte(commonSigns, b) < 0 {
			return false
		}
	}
	return true
}

// ErrBrokenGzip is set as the Flaw of a file's last message if the file's gzip data is damaged or cut short.
var ErrBrokenGzip = errors.New("the rest of the file is lost to broken gzip")

// unzipper decompresses gzip. It distinguishes damaged data, which is ErrBrokenGzip, from a failed read.
type unzipper struct {
	file *Window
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
