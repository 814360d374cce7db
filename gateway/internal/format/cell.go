package format

import (
	"bytes"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/value"
)

// setCell is set for formats in which all is text. A blank is NULL, and only a text keeps spaces around it.
func (b *builder) setCell(column int, text []byte) (err error) {
	isText := b.kinds[column] == value.Text
	if !isText && len(text) > 0 && (isPadding(text[0]) || isPadding(text[len(text)-1])) {
		text = bytes.TrimSpace(text)
	}
	if len(text) == 0 || len(b.nulls) > 0 && slices.Contains(b.nulls, string(text)) {
		return nil
	}
	b.current[column], err = b.converters[column].ConvertLoose(text, b.commaLikely)
	if err != nil && (isText || !bytes.EqualFold(text, []byte("null")) && string(text) != `\N`) {
		return b.reject(column, fmt.Errorf("%s %w", quote(text), err))
	}
	return nil
}

// isPadding may be wrong beyond ASCII, where the no-break space is.
func isPadding(c byte) bool { return c <= ' ' || c >= utf8.RuneSelf }

func trimSpaces(text []byte) []byte {
	for len(text) > 0 && text[len(text)-1] == ' ' {
		text = text[:len(text)-1]
	}
	for len(text) > 0 && text[0] == ' ' {
		text = text[1:]
	}
	return text
}

// columnsByName lists the columns that read each of a flat record's fields. A field spelt just as the feed spells it
// comes before one that differs in case or spacing.
func columnsByName(feed *schema.Feed, names []string) ([][]int, error) {
	places := map[string][]int{}
	for i, name := range names {
		places[schema.FieldKey(name)] = append(places[schema.FieldKey(name)], i)
	}
	columns := make([][]int, len(names))
	for column, c := range feed.Columns {
		if !c.InBody() {
			continue
		}
		found := places[schema.FieldKey(c.From[0])]
		if exact := slices.DeleteFunc(slices.Clone(found), func(i int) bool { return names[i] != c.From[0] }); len(exact) > 0 {
			found = exact
		}
		if len(found) > 1 {
			return nil, fmt.Errorf("column %q could read field %d, %s, or field %d, %s; rename one of them",
				c.Name, found[0]+1, quote([]byte(names[found[0]])), found[1]+1, quote([]byte(names[found[1]])))
		}
		for _, i := range found {
			columns[i] = append(columns[i], column)
		}
	}
	return columns, nil
}
