package charset

import (
	"bytes"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"
)

func TestAppendUTF8(t *testing.T) {
	for _, c := range [][3]string{
		{"latin-1", "M\xfcll\x80", "Müll\u0080"},
		{"cp1252", "\x80", "€"},
		{"cp1251", "\xcc", "М"},
		{"IBM500", "\xe3\xf1\x6b\xf5\x4a\x15", "T1,5[\n"},
		{"037", "\x4a", "¢"},
		{"IBM01140", "\x9f", "€"},
		{"UTF-16LE", "\x3d\xd8\x00\xde\xfd\xff", "😀\ufffd"},
		{"Shift_JIS", "a\x95\x5c", "a表"},
		{"ascii", "a\x80", "byte 0x80 at offset 1 is no character"},
		{"Shift_JIS", "\x95\x5ca\xff", "byte 0xFF at offset 3 is no character"},
		{"UTF-16", "\x00a\xd8\x00", "half a surrogate pair at offset 2"},
	} {
		set := Named(c[0])
		got, err := set.AppendUTF8(nil, []byte(c[1]))
		if err != nil {
			got = []byte(err.Error())
		}
		if string(got) != c[2] || Named(set.String()) == nil {
			t.Errorf("%q in %s: got %q, want %q", c[1], set, got, c[2])
		}
	}
	for _, name := range []string{"", "klingon", "ISO-2022-JP", "UTF-32"} {
		if Named(name) != nil {
			t.Errorf("%q is taken", name)
		}
	}
}

// FuzzConvert checks that a stream gives what the whole text does, and bad UTF-8 exactly where that gives an error.
func FuzzConvert(f *testing.F) {
	f.Add("\x3d\xd8\x00\xde\x95\x5c")
	f.Add("\x00\xd8a")
	f.Fuzz(func(t *testing.T, text string) {
		for _, set := range []*Charset{UTF16LE, UTF16BE, Windows1252, OfCCSID(500), Named("Shift_JIS"), Named("GB18030")} {
			whole, err := set.AppendUTF8(nil, []byte(text))
			streamed, _ := io.ReadAll(set.NewReader(iotest.OneByteReader(strings.NewReader(text))))
			if utf8.Valid(streamed) != (err == nil) || err == nil && !bytes.Equal(whole, streamed) {
				t.Fatalf("%s: whole %q, %v; streamed %q", set, whole, err, streamed)
			}
		}
	})
}
