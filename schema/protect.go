package schema

import (
	"slices"

	"github.com/bucketgate/bucketgate/schema/secret"
)

// Protection says what a column stores in place of its field's value.
type Protection string

// The protections.
const (
	Token Protection = "token" // a keyed hash
	Mask  Protection = "mask"  // stars, and the last four characters
)

// Protects reports whether any column has this protection.
func (f *Feed) Protects(how Protection) bool {
	return slices.ContainsFunc(f.Columns, func(c Column) bool { return c.Protect == how })
}

// HasSecrets reports whether the feed protects or erases a field.
func (f *Feed) HasSecrets() bool { return len(f.Erased) > 0 || f.Protects(Token) || f.Protects(Mask) }

// Conceal returns a reason or a note as it may be stored and shown. If the feed has secrets, the text loses all of its
// values, since a broken message can have a secret in any field.
func (f *Feed) Conceal(text string) string {
	if f.HasSecrets() {
		return secret.WithoutValues(text, f.Definition)
	}
	return secret.Mask(text)
}
