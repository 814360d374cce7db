package schema

import (
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// FoldName returns a name with its letter case normalised, since some databases ignore case.
func FoldName(name string) string { return strings.ToLower(strings.ToUpper(name)) }

// SameName reports whether two names differ at most in letter case.
func SameName(a, b string) bool { return FoldName(a) == FoldName(b) }

// FieldKey normalises a CSV field's name for comparison. It ignores letter case, spaces, _ and -.
func FieldKey(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || r == '_' || r == '-' || r == '\ufeff' {
			return -1
		}
		return r
	}, norm.NFC.String(FoldName(name)))
}
