package feedfile

import (
	"github.com/bucketgate/bucketgate/schema/secret"
)

// Parser reads feed files. It lists the sources, formats and deliverers that they may name. Each such kind is exported
// by its own package.
type Parser struct {
	Sources    []SourceKind
	Formats    []FormatKind // the first is the default
	Deliverers []DelivererKind
	Keys       *secret.Keys // given to every feed that the parser reads
}

// WithKeys returns a copy of the parser that has these secret keys.
func (p Parser) WithKeys(keys *secret.Keys) *Parser {
	p.Keys = keys
	return &p
}

// Key is a key that a kind takes. The parser refuses all others, and editors are offered these.
type Key struct {
	Name     string
	Required bool   // only for editors; the kind's Read must report a missing key itself
	Help     string // a sentence for editors
	Value    string // the JSON Schema of its value
}

// The schemas of the usual values.
const (
	Text  = `{"$ref": "#/$defs/text"}`
	Texts = `{"$ref": "#/$defs/texts"}` // one text, or a list of them
	Age   = `{"$ref": "#/$defs/age"}`   // a length of time
	Flag  = `{"type": "boolean"}`
)

func keyNames(keys []Key) []string {
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = key.Name
	}
	return names
}
