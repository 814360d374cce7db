package schema

import "github.com/bucketgate/bucketgate/schema/charset"

// Format is how a feed's messages are written.
type Format string

// The formats.
const (
	JSON   Format = "json"
	CSV    Format = "csv"
	TSV    Format = "tsv"
	XML    Format = "xml"
	Fixed  Format = "fixed"
	Weblog Format = "weblog"
)

// FormatOptions are what a feed file says about its format. Each is zero where it does not apply.
type FormatOptions struct {
	Encoding *charset.Charset
	Skip     int      // lines at the top of a file
	Nulls    []string // spellings of NULL

	Separator byte     // of CSV; zero if it is to be found
	Header    bool     // a CSV file starts with one
	Names     []string // of the CSV fields, where no header gives them

	Message    string            // the XML element that is one message; empty for the root
	Namespaces map[string]string // XML prefixes in paths, and their URIs

	RecordLength int  // of fixed-width records; zero if each is a line
	Characters   bool // positions count characters, not bytes

	Log []LogField // a declared LogFormat; empty for Common or Combined
}

// ByPosition reports whether the feed is CSV whose fields have no names, so that columns have a Span.
func (f *Feed) ByPosition() bool {
	return (f.Format == CSV || f.Format == TSV) && !f.Options.Header && len(f.Options.Names) == 0
}

// Span is a range of bytes, characters or fields: Start counts from 0, and End lies just past it.
type Span struct{ Start, End int }

// Meta is a column's source outside a message's body.
type Meta string

// The sources. That of a header has the header's name as the last of Column.From.
const (
	MetaSubject   Meta = "$subject"
	MetaHeader    Meta = "$header"
	MetaArrivedAt Meta = "$arrived_at"
	MetaOperation Meta = "$operation" // of a captured change: insert, update or delete
	MetaChangeNo  Meta = "$change_no" // rises with each captured change of one row
)

// DateOrder says how to read 01/02/2026.
type DateOrder string

// The orders.
const (
	DayFirst   DateOrder = "dmy"
	MonthFirst DateOrder = "mdy"
)
