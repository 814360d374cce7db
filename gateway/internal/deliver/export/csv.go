package export

import (
	"bytes"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/value"
)

const (
	// formulaSigns make a spreadsheet compute a cell. Those for East Asia also take the wide forms.
	formulaSigns = "=+-@＝＋－＠"
	// quoted are the characters that could end a cell, in locales that separate cells with ; too.
	quoted = "\",;\t\r\n"
)

var negativeNumber = regexp.MustCompile(`^-\d+(\.\d+)?$`)

func appendHeader(dst []byte, columns []schema.Column) []byte {
	for i, c := range columns {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = appendText(dst, []byte(c.Name))
	}
	return dst
}

// appendCSV is our own because encoding/csv cannot tell NULL, an empty cell, from an empty text, which is "".
func appendCSV(dst []byte, columns []schema.Column, row value.Row) []byte {
	if len(row) == 1 && row[0].IsNull() {
		return append(dst, `""`...) // readers skip a blank line
	}
	for i, v := range row {
		if i > 0 {
			dst = append(dst, ',')
		}
		if t := columns[i].Type; t.Kind == value.Text && !v.IsNull() {
			dst = appendText(dst, v.Text())
		} else {
			dst = t.AppendText(dst, v)
		}
	}
	return dst
}

func appendText(dst, text []byte) []byte {
	formula := couldBeFormula(text)
	if !formula && len(text) > 0 && !bytes.ContainsAny(text, quoted) {
		return append(dst, text...)
	}
	dst = append(dst, '"')
	if formula {
		dst = append(dst, '\'')
	}
	for _, c := range text {
		dst = append(dst, c)
		if c == '"' {
			dst = append(dst, '"')
		}
	}
	return append(dst, '"')
}

// couldBeFormula skips invisible characters, which some spreadsheets trim.
func couldBeFormula(text []byte) bool {
	if len(text) > 0 && (text[0] == '\t' || text[0] == '\r') {
		return true
	}
	first, _ := utf8.DecodeRune(bytes.TrimLeftFunc(text, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) }))
	return strings.ContainsRune(formulaSigns, first) && !negativeNumber.Match(text)
}
