package xmlfmt

import (
	"encoding/xml"
	"regexp"
	"strings"

	"github.com/bucketgate/bucketgate/gateway/internal/format"
	"github.com/bucketgate/bucketgate/schema"
)

// attribute matches an attribute in a start tag. Its groups are the name without its prefix, and the quoted value.
var attribute = regexp.MustCompile(`\s(?:[^\s=:]+:)?([^\s=:]+)\s*=\s*("[^"]*"|'[^']*')`)

// NewEraser implements format.Spec. It empties each erased attribute, and removes the text within each erased element.
// Names match in any namespace.
func (spec) NewEraser(feed *schema.Feed) format.EraseFunc {
	root := &format.Field{}
	for _, field := range feed.Erased {
		var path schema.Path
		for _, name := range field.From {
			if _, local, prefixed := strings.Cut(name, ":"); prefixed && name[0] == '@' {
				name = "@" + local
			} else if prefixed {
				name = local
			}
			path = append(path, name)
		}
		root.Descend(path).Columns = []int{0} // marks the field as erased
	}
	return func(dst []byte, in *format.Input) []byte {
		tokens := newDecoder(in.Body)
		var open []*format.Field // for each open element, its field; nil if nothing within it is erased
		for start := int64(0); ; start = tokens.InputOffset() {
			token, err := tokens.RawToken()
			if err != nil {
				return append(dst, in.Body[start:]...)
			}
			text, f := in.Body[start:tokens.InputOffset()], root
			if len(open) > 0 {
				f = open[len(open)-1]
			}
			isErased := f != nil && len(f.Columns) > 0
			switch token := token.(type) {
			case xml.StartElement:
				if len(open) > 0 && f != nil && !isErased {
					f = f.Children[token.Name.Local]
				}
				open, text = append(open, f), eraseAttributes(text, f, isErased)
			case xml.EndElement:
				open = open[:max(0, len(open)-1)]
			default:
				if isErased {
					text = nil
				}
			}
			dst = append(dst, text...)
		}
	}
}

// eraseAttributes empties the erased attributes of a start tag, or all of them within an erased element.
func eraseAttributes(tag []byte, f *format.Field, all bool) []byte {
	if f == nil {
		return tag
	}
	return attribute.ReplaceAllFunc(tag, func(text []byte) []byte {
		parts := attribute.FindSubmatch(text)
		if !all && f.Children["@"+string(parts[1])] == nil {
			return text
		}
		return []byte(string(text[:len(text)-len(parts[2])]) + `""`)
	})
}
