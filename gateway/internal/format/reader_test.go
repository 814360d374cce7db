package format

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/unicode"

	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/schema"
)

const (
	tillColumns = "\ncolumns: {till: {type: int, required: true}, zone: text(12)}"
	tillsCSV    = "\nformat: csv" + tillColumns
	tillsXML    = "\nformat: {xml: {message: t}}" + tillColumns
	tillsFixed  = "\nformat: fixed\ncolumns: {till: {type: int, from: 1-2, required: true}, zone: {type: text(12), from: 3-14}}"
	tillsLog    = "\nformat: {weblog: {log_format: '%>s \"%{Zone}i\"'}}\ncolumns: {status: int, zone: text(12)}"
)

// readAll gives the rows of each message, or "!line: reason", and last "refused: " if the file is. Each message goes
// through its envelope, as a reject does.
func readAll(tb testing.TB, feed *schema.Feed, file io.Reader) (results, notes []string) {
	tb.Helper()
	r, d := NewReader(feed, file), New(feed)
	for {
		m, err := r.Next()
		notes = append(notes, r.Notes()...)
		switch {
		case errors.Is(err, io.EOF):
			return results, notes
		case err != nil && len(results) == 0:
			return []string{"refused: " + err.Error()}, notes
		case err != nil:
			tb.Fatal(err)
		}
		if m, err = source.FromEnvelope(bytes.Clone(m.Payload), m.Envelope()); err != nil {
			tb.Fatal(err)
		}
		rows, err := showMessage(feed, d, m)
		if err != nil {
			if reason := err.Error(); m.Flaw == nil && (len(reason) > maxReasonBytes || !utf8.ValidString(reason) || strings.ContainsRune(reason, 0)) {
				tb.Fatalf("unsafe reason %q", reason)
			}
			rows = fmt.Sprintf("!%d: %v", r.Line(), err)
		}
		results = append(results, rows)
	}
}

// wantFile holds a file, read at once and byte by byte, against its results. Reasons need only start as wanted.
func wantFile(t *testing.T, feedText, file string, want ...string) {
	t.Helper()
	feed, _ := newDecoder(t, feedText)
	for _, from := range []io.Reader{strings.NewReader(file), iotest.OneByteReader(strings.NewReader(file))} {
		got, _ := readAll(t, feed, from)
		if !slices.EqualFunc(got, want, sameResult) {
			t.Errorf("%.200q\n got %.300q\nwant %q", file, got, want)
			return
		}
	}
}

func sameResult(got, want string) bool {
	return got == want || (strings.HasPrefix(want, "!") || strings.HasPrefix(want, "refused")) && strings.HasPrefix(got, want)
}

func encoded(tb testing.TB, in encoding.Encoding, text string) string {
	tb.Helper()
	text, err := in.NewEncoder().String(text)
	if err != nil {
		tb.Fatal(err)
	}
	return text
}

func zipped(text string) string {
	var out strings.Builder
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text) // a Builder cannot fail
	_ = w.Close()
	return out.String()
}

// cleanFiles all give the rows 7,Müll and 8,south.
var cleanFiles = map[string]string{
	tillColumns: "{\"till\":7,\"zone\":\"Müll\"}\n{\"till\":8,\"zone\":\"south\"}\n",
	tillsCSV:    "till,zone\n7,Müll\n8,\"south\"\n",
	tillsXML:    "<all>\n<t><till>7</till><zone>Müll</zone></t>\n<t><till>8</till><zone>south</zone></t>\n</all>\n",
	tillsFixed:  " 7Müll\n 8south\n",
	tillsLog:    "7 \"Müll\"\n8 \"south\"\n",
}

func TestAFileAsPeopleSaveItGivesTheSameRows(t *testing.T) {
	for feed, file := range cleanFiles {
		for _, saved := range []string{
			file, "\ufeff" + file, file[:len(file)-1], file + "\n \n\x1a", zipped(file), zipped(file[:9]) + zipped(file[9:]),
			strings.ReplaceAll(file, "\n", "\r\n"), strings.ReplaceAll(file, "\n", "\r"), strings.ReplaceAll(file, "\n", "\n\n"),
			encoded(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), file),
			encoded(t, unicode.UTF16(unicode.BigEndian, unicode.UseBOM), file),
			zipped(encoded(t, unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), file)),
		} {
			wantFile(t, feed, saved, "7,Müll", "8,south")
		}
		wantFile(t, feed, "")
		wantFile(t, feed, "PK\x03\x04", "refused: the file is a ZIP")
	}
}

func TestDeclaredEncodings(t *testing.T) {
	for name, in := range map[string]encoding.Encoding{
		"ISO-8859-1": charmap.ISO8859_1, "IBM037": charmap.CodePage037, "macintosh": charmap.Macintosh,
		"UTF-16LE": unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
	} {
		for feed, declared := range map[string]string{
			tillColumns: "\nformat: {json: {encoding: NAME}}" + tillColumns,
			tillsCSV:    "\nformat: {csv: {encoding: NAME}}" + tillColumns,
			tillsXML:    strings.Replace(tillsXML, "message", "encoding: NAME, message", 1),
			tillsFixed:  strings.Replace(tillsFixed, "fixed", "{fixed: {encoding: NAME}}", 1),
			tillsLog:    strings.Replace(tillsLog, "log_format", "encoding: NAME, log_format", 1),
		} {
			declared = strings.Replace(declared, "NAME", name, 1)
			wantFile(t, declared, encoded(t, in, cleanFiles[feed]), "7,Müll", "8,south")
			wantFile(t, declared, "\ufeff"+cleanFiles[feed], "7,Müll", "8,south")
		}
	}
	// The second byte of 表 is a backslash.
	wantFile(t, "\nformat: {json: {encoding: Shift_JIS}}"+tillColumns, encoded(t, japanese.ShiftJIS, `{"zone":"表","till":1}`), "1,表")
}

func TestWindows1252IsFoundAndSaid(t *testing.T) {
	feed, _ := newDecoder(t, tillsCSV)
	got, notes := readAll(t, feed, strings.NewReader("till,zone\n1,a\n2,M\xfcll \x80\n"))
	if !slices.Equal(got, []string{"1,a", "2,Müll €"}) || len(notes) != 1 || !strings.Contains(notes[0], "line 3 is not UTF-8, and is read as windows-1252") {
		t.Errorf("%q, %q", got, notes)
	}
	const notUTF8 = "the message is not valid UTF-8 at offset"
	wantFile(t, tillsCSV, "till,zone\n1,ü\n2,M\xfcll\n", "1,ü", "!3: "+notUTF8+" 3")
	wantFile(t, tillsCSV, "till,zone\n1,"+encoded(t, charmap.Windows1251, "Москва"), "!2: "+notUTF8+" 2")
	wantFile(t, tillColumns, "{\"till\":1,\"zone\":\"M\xfcll\"}", `!1: column "zone": "M\xfcll" is not valid UTF-8 at offset 1`)
	wantFile(t, tillsFixed, "\xff\xfe \x001\x00\n\x002\x00 \x00\x00\xd8\n\x00 \x003\x00", "1,", `!2: column "zone": "\xff" is not valid UTF-8`, "3,")
}

// A file that is being written has nothing more to give, so a message must come without another read.
func TestAMessageComesWithItsLineEnd(t *testing.T) {
	errAhead := errors.New("read ahead")
	files := map[string]string{tillColumns + "\n": "{\"till\":7}\n{\"till\":\n", tillsCSV + "\n": "till,zone\r\n7,\"a\r\nb\"\r8,\"c\"\r"}
	for feed, file := range cleanFiles {
		files[feed] = strings.TrimSuffix(file, "</all>\n")
	}
	for feedText, file := range files {
		feed, _ := newDecoder(t, feedText)
		for _, file := range []string{file, encoded(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), file)} {
			r := NewReader(feed, io.MultiReader(strings.NewReader(file+"1"), iotest.ErrReader(errAhead)))
			for range 2 {
				if _, err := r.Next(); err != nil || r.in.err != nil {
					t.Errorf("%q: %v, %v", file, err, r.in.err)
				}
			}
			if m, err := r.Next(); !errors.Is(err, errAhead) {
				t.Errorf("%q: a failed read gave %+v, %v", file, m, err)
			}
		}
	}
}

func TestBrokenGzipKeepsWhatCameBefore(t *testing.T) {
	whole := zipped("till,zone\n7,north\n8,so")
	wantFile(t, tillsCSV, whole[:len(whole)-4], "7,north", "!3: the rest of the file is lost to broken gzip")
}

func TestAnOverlongRecordSpoilsNoOther(t *testing.T) {
	long := strings.Repeat("x", maxWindowBytes+100)
	for _, c := range [][2]string{
		{tillColumns, `{"till":1}` + "\n" + `{"zone":"` + long + `","a":[{"till":9}]}` + "\n" + `{"till":2}`},
		{tillColumns, `[{"till":1},` + "\n" + `{"zone":"` + long + "\",\n" + ` "a":[{"till":9}]},{"till":2}]`},
		{tillsFixed, " 1\n" + long + "\n 2"},
		{tillsXML, "<all><t><till>1</till></t>\n<t><zone>" + long + "</zone></t><t><till>2</till></t></all>"},
	} {
		feed, _ := newDecoder(t, c[0])
		got, _ := readAll(t, feed, strings.NewReader(c[1]))
		if !slices.EqualFunc(got, []string{"1,", "!2: the record is longer than the limit", "2,"}, sameResult) {
			t.Errorf("%s: %.100q", c[0], got)
		}
	}
}

func TestMemoryDoesNotGrowWithTheFile(t *testing.T) {
	feed, _ := newDecoder(t, tillColumns)
	r := NewReader(feed, strings.NewReader("["+strings.Repeat(`{"till":1},`, 100_000)+`{"till":1}]`))
	count := 0
	for _, err := r.Next(); err == nil; _, err = r.Next() {
		count++
	}
	if count != 100_001 || len(r.in.buffer) > readBytes {
		t.Errorf("%d messages through a buffer of %d bytes", count, len(r.in.buffer))
	}
}

func TestJSONFiles(t *testing.T) {
	for file, want := range map[string][]string{
		`[{"till":1},{"till":2,"zone":"]},\""}]`:                        {"1,", `2,]},"`},
		"[\n  {\n    \"till\": 1\n  },\n  {\n    \"till\": 2\n  }\n]\n": {"1,", "2,"},
		"{\n \"till\":\n 1\n}\n{\"till\":2}{\"till\":3} {\"till\":4},":  {"1,", "2,", "3,", "4,"},
		"{\"till\":1}\n{\"till\":2,\"x\":[\n{\"till\":9}\n]}":           {"1,", "2,"},
		"[]":                                  nil,
		`[1,{"till":2},"a,b"]`:                {"!1: the message must be a JSON object", "2,", "!1: the message must be"},
		`[{"till":1},`:                        {"1,", "!1: the file ends before its array does"},
		"{\"till\":\n{\"till\":2}\nx\n[]":     {"!1: column \"till\": broken JSON", "2,", "!3: broken JSON", "!4: the message must be"},
		"{\"zone\":\"a\n{\"till\":2}":         {"!1: column \"zone\": broken JSON", "2,"},
		"{\"till\":1},\"x\":2}\n{\"till\":2}": {"!1: broken JSON", "2,"},
		"[\n {\n  \"till\": 1\n  \"x\": {\"till\": 9}\n },\n {\n  \"till\": 2\n }\n]": {"!2: broken JSON", "2,"},
	} {
		wantFile(t, tillColumns, file, want...)
	}
}

// fuzzFiles checks that no file crashes a reader or a decoder, and that it is cut alike however its bytes arrive.
func fuzzFiles(f *testing.F, feedTexts []string, seeds ...string) {
	f.Helper()
	var feeds []*schema.Feed
	for _, text := range feedTexts {
		feed, _ := newDecoder(f, text)
		feeds = append(feeds, feed)
	}
	for _, seed := range append(seeds, cleanFiles[feedTexts[0]], zipped(cleanFiles[feedTexts[0]]), "\xff\xfe1\x00\n\x00") {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		for _, feed := range feeds {
			atOnce, _ := readAll(t, feed, bytes.NewReader(file))
			byByte, _ := readAll(t, feed, iotest.OneByteReader(bytes.NewReader(file)))
			if !slices.Equal(atOnce, byByte) {
				t.Fatalf("at once %q, but byte by byte %q", atOnce, byByte)
			}
			show(feed, New(feed), string(file))
		}
	})
}

func FuzzJSONFile(f *testing.F) {
	fuzzFiles(f, []string{tillColumns, shop}, "[\n {\n  \"till\": 1\n },\n {\"till\":\n]", `{"kind":"sale","quantity":1}`)
}
