package schema

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// PostgreSQL cuts names at 63 bytes. The shorter limits leave room for what we add to a name.
const (
	maxColumnNameBytes = 63
	maxTableNameBytes  = 48
	maxFeedNameBytes   = 36
)

var (
	feedNameSyntax         = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)
	reservedColumns        = []string{"bucket_id", "tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}
	reservedColumnPrefixes = []string{"bg_"}
	reservedTablePrefixes  = []string{"ctrl_", "stage_", "bg_", "sqlite_"}
)

// fold maps names that some database takes for the same to one spelling.
func fold(name string) string { return strings.ToLower(strings.ToUpper(name)) }

func sameName(a, b string) bool { return fold(a) == fold(b) }

// nameSet says what each folded name of one table is taken by.
type nameSet map[string]string

func (p *parser) claim(names nameSet, line int, name, use string) {
	if earlier, taken := names[fold(name)]; taken {
		p.report(line, fmt.Sprintf("%q, %s, collides with %s", name, use, earlier), "rename or remove one of them (letter case does not tell names apart)")
		return
	}
	names[fold(name)] = fmt.Sprintf("%q, %s", name, use)
}

func (p *parser) feedName(n *node) string {
	name, ok := p.text(n)
	if ok && (!feedNameSyntax.MatchString(name) || len(name) > maxFeedNameBytes) {
		p.report(n.line, fmt.Sprintf("%q cannot be a feed's name", name), fmt.Sprintf("use up to %d of A-Z, a-z, 0-9, _ and -", maxFeedNameBytes))
	}
	return name
}

func (p *parser) tableName(n *node, what string) {
	p.name(n, what, maxTableNameBytes, reservedTablePrefixes)
}

func (p *parser) columnName(n *node, what string, maxBytes int) {
	p.name(n, what, maxBytes, reservedColumnPrefixes)
	if slices.Contains(reservedColumns, fold(n.key)) {
		p.report(n.line, fmt.Sprintf("the %s name %q is reserved", what, n.key), "rename it; a column can still read that field with from")
	}
}

// name checks the key of n as the name of something in the database.
func (p *parser) name(n *node, what string, maxBytes int, reservedPrefixes []string) {
	switch name := n.key; {
	case strings.TrimSpace(name) == "":
		p.report(n.line, fmt.Sprintf("a %s has no name", what), "give it one")
	case len(name) > maxBytes:
		p.report(n.line, fmt.Sprintf("the %s name %q is %d bytes long", what, name, len(name)), fmt.Sprintf("shorten it to %d", maxBytes))
	case strings.ContainsFunc(name, unicode.IsControl):
		p.report(n.line, fmt.Sprintf("the %s name %q holds a control character", what, name), "remove it")
	}
	for _, prefix := range reservedPrefixes {
		if strings.HasPrefix(fold(n.key), prefix) {
			p.report(n.line, fmt.Sprintf("the %s name %q starts with %s, which is reserved", what, n.key, prefix), "rename it")
		}
	}
}

// FieldKey maps the spellings of a CSV field's name to one: letter case, spaces, _ and - make no difference.
func FieldKey(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || r == '_' || r == '-' || r == '\ufeff' {
			return -1
		}
		return r
	}, norm.NFC.String(fold(name)))
}

// IsFreeColumnName reports whether any feed may give a column that name.
func IsFreeColumnName(name string) bool {
	p := &parser{feed: &Feed{}}
	p.columnName(&node{key: name}, "column", maxColumnNameBytes)
	return len(p.problems) == 0 && !sameName(name, loadedAt)
}
