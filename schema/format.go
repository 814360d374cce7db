package schema

import "github.com/bucketgate/bucketgate/schema/charset"

// Format describes how a feed's messages are written. It has only what code outside the format's own package needs.
type Format struct {
	Name string
	// Spec has the format's own settings, in a type from the format's package. The gateway gets a scanner and a cutter
	// from it.
	Spec any

	Encoding *charset.Charset // nil if not declared
	Skip     int              // how many lines to skip at the top of a file
	Nulls    []string         // words for NULL

	RecordLength int  // bytes in every message, which may then be any bytes; zero where the length varies
	AnyBytes     bool // records are not delimited by line ends, so they may have binary fields
	CountsBytes  bool // positions count bytes, so the scanner gets a message in its own encoding
	IsJSON       bool // values have types of their own, and a json column takes a whole subtree
	IgnoresLines bool // a complete file need not end with a line end
}

// Span is a range of bytes, characters or fields: Start counts from 0, and End lies just past it.
type Span struct{ Start, End int }

// Meta is metadata that a column reads, in place of a field of the message's body.
type Meta string

// The kinds of metadata. For a header, the last name in Column.From is the header's name.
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
