package infer

import (
	"github.com/bucketgate/bucketgate/gateway/internal/format"
	"github.com/bucketgate/bucketgate/gateway/internal/format/csvfmt"
	"github.com/bucketgate/bucketgate/gateway/internal/format/jsonfmt"
	"github.com/bucketgate/bucketgate/gateway/internal/format/xmlfmt"
	"github.com/bucketgate/bucketgate/schema"
)

// syntax is one of the formats that can be inferred, with what the sample has shown of its options.
// The rest of the package asks this, and names no format.
type syntax struct {
	format schema.Format
	// walk shows all values of a nested message. It is nil for a table, whose records have a separator instead.
	walk      func(text []byte, v format.Visitor) error
	separator byte
	// typed says that numbers, bools and arrays are marked as such. Otherwise all is text, and elements just repeat.
	typed   bool
	message string // the element that is one message, if that is not the root
}

func jsonSyntax() syntax { return syntax{format: jsonfmt.Format(), walk: jsonfmt.Walk, typed: true} }

func xmlSyntax(message string) syntax {
	return syntax{format: xmlfmt.Format(message), walk: xmlfmt.Walk, message: message}
}

func csvSyntax(separator byte) syntax {
	return syntax{format: csvfmt.Format(separator), separator: separator}
}

func (s syntax) isTable() bool { return s.walk == nil }
