package schema

import (
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// FoldName maps names that some database takes for the same to one spelling.
func FoldName(name string) string { return strings.ToLower(strings.ToUpper(name)) }

// SameName reports whether some database takes two names for the same.
func SameName(a, b string) bool { return FoldName(a) == FoldName(b) }

// FieldKey maps the spellings of a CSV field's name to one: letter case, spaces, _ and - make no difference.
func FieldKey(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || r == '_' || r == '-' || r == '\ufeff' {
			return -1
		}
		return r
	}, norm.NFC.String(FoldName(name)))
}
