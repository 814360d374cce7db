package csvfmt

import (
	"bytes"
	"encoding/csv"
	"slices"
	"strings"
	"testing"
)

// FuzzCSVSplitter compares the splitter with what encoding/csv writes.
func FuzzCSVSplitter(f *testing.F) {
	f.Add("a|\"b\",|\r\n| c")
	f.Fuzz(func(t *testing.T, joined string) {
		want := strings.SplitN(joined, "|", 100)
		var written bytes.Buffer
		if err := csv.NewWriter(&written).WriteAll([][]string{want}); err != nil {
			t.Fatal(err)
		}
		s := splitter{quoting: quoting{quote: '"', escapeDeclared: true}, separator: ','}
		rest, err := s.split(written.Bytes())
		if err != nil || string(rest) != "\n" || !slices.EqualFunc(s.cells, want, func(c cell, text string) bool { return string(c.text) == text }) {
			t.Fatalf("%q gave %+v, %q, %v", &written, s.cells, rest, err)
		}
	})
}
