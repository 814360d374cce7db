package move

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"strings"
	"testing"
)

func TestPublishReadsOnlyTextThatHasLines(t *testing.T) {
	const lines, utf16 = "{\"a\":1}\n{\"a\":2}\n", "\xff\xfe1\x00\n\x00"
	zipped := func(text string) string {
		var out bytes.Buffer
		w := gzip.NewWriter(&out)
		if _, err := io.WriteString(w, text); errors.Join(err, w.Close()) != nil {
			t.Fatal("cannot compress", text)
		}
		return out.String()
	}
	for name, c := range map[string]struct{ file, want, failure string }{
		"plain":          {file: lines, want: lines},
		"one byte":       {file: "1", want: "1"},
		"gzipped":        {file: zipped(lines), want: lines},
		"gzip cut short": {file: zipped(lines)[:11], failure: "unexpected EOF"},
		"UTF-16":         {file: utf16, failure: "save it as UTF-8"},
		"gzipped UTF-16": {file: zipped(utf16), failure: "save it as UTF-8"},
	} {
		var got []byte
		text, err := plainText(strings.NewReader(c.file))
		if err == nil {
			got, err = io.ReadAll(text)
		}
		if string(got) != c.want || (err == nil) != (c.failure == "") || err != nil && !strings.Contains(err.Error(), c.failure) {
			t.Errorf("%s: got %q, %v; want %q, %s", name, got, err, c.want, c.failure)
		}
	}
}
