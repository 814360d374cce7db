package charset

import (
	"bytes"
	"hash/crc32"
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
		{"IBM278", "\xd4\x81\x93\x94\x6a\x40\x5b\x7b\x7c", "Malmö ÅÄÖ"},
		{"cp852", "\x9d", "Ł"},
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

// Each checksum is of the UTF-8 that ICU 72 gives for the bytes 0x40 to 0xFF: uconv -f ibm-CCSID -t utf-8.
func TestEBCDICPagesMatchICU(t *testing.T) {
	var printable []byte
	for b := 0x40; b <= 0xff; b++ {
		printable = append(printable, byte(b))
	}
	for ccsid, want := range map[int32]uint32{
		37: 0x72a9a553, 1140: 0xb4c2af07, 273: 0x9523fe15, 1141: 0x5a4798d7, 277: 0xa09032ac, 1142: 0xaa24b460,
		278: 0x52300b81, 1143: 0xc5d78f42, 280: 0xa5c59c52, 1144: 0x36a08884, 284: 0x7d3a44c9, 1145: 0x5a6b53c9,
		285: 0xad97311b, 1146: 0x3de1b388, 297: 0xb43f5311, 1147: 0x39edd117, 500: 0xae95e06f, 1148: 0x4e83bc03,
		871: 0x1c339260, 1149: 0x9d35ceb4, 870: 0x5adf4cdf, 1153: 0xc88715c8,
	} {
		text, err := OfCCSID(ccsid).AppendUTF8(nil, printable)
		if err != nil || crc32.ChecksumIEEE(text) != want {
			t.Errorf("CCSID %d gives %q, %v", ccsid, text, err)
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
