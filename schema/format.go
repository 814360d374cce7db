package schema

import "github.com/bucketgate/bucketgate/schema/charset"

// Format is how a feed's messages are written, as far as code outside the format's own package must know.
type Format struct {
	Name string
	// Spec is the format's own keys, in a type of its package. The gateway asks it for a scanner and a cutter.
	Spec any

	Encoding *charset.Charset // nil if not declared
	Skip     int              // how many lines to skip at the top of a file
	Nulls    []string         // words for NULL

	RecordLength int  // bytes in every message, which may then be any bytes; zero where the length varies
	CountsBytes  bool // positions count bytes, so the scanner gets a message in its own encoding
	IsJSON       bool // values have types of their own, and a json column takes a whole subtree
	IgnoresLines bool // a whole file need not end with a line end
}

// Span is a range of bytes, characters or fields: Start counts from 0, and End lies just past it.
type Span struct{ Start, End int }

// Meta is a column's source outside a message's body.
type Meta string

// The sources. For a header, the last name in Column.From is the header's.
const (
	MetaSubject     Meta = "$subject"
	MetaHeader      Meta = "$header"
	MetaArrivedAt   Meta = "$arrived_at"
	MetaOperation   Meta = "$operation"    // what a captured change did: insert, update or delete
	MetaChangeNo    Meta = "$change_no"    // rises with each captured change of one row
	MetaSequence    Meta = "$sequence"     // the message's number in its stream, file or table of changes
	MetaPosition    Meta = "$position"     // an element's number in its list, whose path is Column.From
	MetaBusinessDay Meta = "$business_day" // such a column is computed, and has no Meta

	// No feed file can name these two.
	MetaElement Meta = "$element" // an element's number in its message; the length of Column.From is the list's depth
	MetaPart    Meta = "$part"    // the name of the part that a row belongs to
)

// DateOrder says how to read 01/02/2026.
type DateOrder string

// The orders.
const (
	DayFirst   DateOrder = "dmy"
	MonthFirst DateOrder = "mdy"
)
