package feedfile

import (
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/document"
)

// Parser reads feed files with a table of the kinds that they may name. A kind is a value that its own package
// exports, and a program lists the kinds that it has.
type Parser struct {
	Deliverers []DelivererKind
}

// Key is a key that a kind takes. The parser refuses all others, and editors are offered these.
type Key struct {
	Name     string
	Required bool   // for editors; the kind's Read reports a missing key, with an example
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

// DelivererKind is the feed keys of one kind of deliverer.
type DelivererKind struct {
	Name  schema.DelivererKind
	Keys  []Key  // beside those of every deliverer
	Rules string // more JSON Schema for the whole mapping, or empty
	// Read fills in the deliverer from its mapping, whose common keys have been read. A new kind sets d.Spec.
	// It is called twice for each deliverer, so it must change nothing else.
	Read func(scope *Scope, n *document.Node, d *schema.Deliverer)
}
