package schema

import (
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// FoldName gives one spelling to names that differ only in letter case, which some databases ignore.
func FoldName(name string) string { return strings.ToLower(strings.ToUpper(name)) }

// SameName reports whether two names differ at most in letter case.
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
