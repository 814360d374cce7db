package schema

import (
	"fmt"
	"slices"
	"unicode"
)

// localKeys stay out of a definition: they may differ between gateways, and may hold secrets.
var localKeys = []string{"source", "bucket", "rate", "shed"}

// Definition is the canonical text of all that shapes the feed's rows and tables: its file as one line of JSON,
// every scalar a string, without the local keys. Comments, layout and quoting do not change it.
func (f *Feed) Definition() string {
	root := *f.document
	root.children = slices.DeleteFunc(slices.Clone(root.children), func(n *node) bool { return slices.Contains(localKeys, n.key) })
	return string(root.appendJSON(nil))
}

// ParseDefinition reads what Definition wrote. The feed has no Source, Bucket, Rate or Shed.
func ParseDefinition(text string) (*Feed, error) {
	return parse("stored definition", []byte(text), (*parser).linkAlone)
}

func (n *node) appendJSON(dst []byte) []byte {
	if n.shape == shapeScalar {
		return appendQuoted(dst, n.text)
	}
	brackets := "[]"
	if n.shape == shapeMapping {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	for i, child := range n.children {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		if n.shape == shapeMapping {
			dst = append(appendQuoted(dst, child.key), ": "...)
		}
		dst = child.appendJSON(dst)
	}
	return append(dst, brackets[1])
}

// appendQuoted is our own so that no library's choice of escapes can change a stored definition.
func appendQuoted(dst []byte, text string) []byte {
	dst = append(dst, '"')
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			dst = append(dst, '\\', byte(r))
		case unicode.IsControl(r):
			dst = fmt.Appendf(dst, `\u%04x`, r)
		default:
			dst = append(dst, string(r)...)
		}
	}
	return append(dst, '"')
}
