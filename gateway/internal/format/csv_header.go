package format

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bucketgate/bucketgate/schema"
)

// separators lists those that a feed's files may have, the likeliest first.
func separators(feed *schema.Feed) []byte {
	switch {
	case feed.Options.Separator != 0:
		return []byte{feed.Options.Separator}
	case feed.Format == schema.TSV:
		return []byte("\t,;|")
	}
	return []byte(",;\t|")
}

// headerMatch is a line held against the fields that a feed reads.
type headerMatch struct {
	line      []byte
	separator byte
	names     []string
	found     int
	required  int      // of those found
	absent    []string // fields of columns that may be NULL
	lacking   []string // fields of required columns
}

// matchHeader tries each separator, and keeps the one that shows the most of the feed's fields.
func matchHeader(feed *schema.Feed, line []byte) headerMatch {
	var best headerMatch
	for i, separator := range separators(feed) {
		m, s, keys := headerMatch{line: line, separator: separator}, csvSplitter{separator: separator}, map[string]bool{}
		if _, err := s.split(line); err == nil {
			m.names = s.names()
		}
		for _, name := range m.names {
			keys[schema.FieldKey(name)] = true
		}
		for _, c := range feed.Columns {
			switch {
			case !c.InBody():
			case keys[schema.FieldKey(c.From[0])]:
				if m.found++; c.Required {
					m.required++
				}
			case c.Required:
				m.lacking = append(m.lacking, c.From[0])
			default:
				m.absent = append(m.absent, c.From[0])
			}
		}
		if i == 0 || m.found > best.found {
			best = m
		}
	}
	return best
}

// fits wants more than one name that a title might hold by chance, where the feed has enough.
func (m headerMatch) fits() bool {
	return len(m.lacking) == 0 && (m.required > 0 || m.found > 1 || m.found >= len(m.absent))
}

func (m headerMatch) refusal(line int) error {
	if m.found == 0 {
		return fmt.Errorf("no header names any of the feed's fields, such as %s, and line %d is %s; if there is no header, give the format "+
			"names or header: false, and otherwise check its separator, encoding and skip", listed(slices.Concat(m.lacking, m.absent)), line, quote(m.line))
	}
	missing := m.lacking
	if len(missing) == 0 {
		missing = m.absent
	}
	return fmt.Errorf("the header on line %d lacks %s; it has %s; set each column's from to its name there", line, listed(missing), listed(m.names))
}

func listed(names []string) string {
	const listedMax = 12
	var quoted []string
	for _, name := range names[:min(len(names), listedMax)] {
		quoted = append(quoted, quote([]byte(name)))
	}
	if len(names) > listedMax {
		quoted = append(quoted, "...")
	}
	return strings.Join(quoted, ", ")
}
