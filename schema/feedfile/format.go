package feedfile

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/charset"
	"github.com/bucketgate/bucketgate/schema/convert"
	"github.com/bucketgate/bucketgate/schema/document"
	"github.com/bucketgate/bucketgate/schema/problem"
	"github.com/bucketgate/bucketgate/schema/value"
)

const maxRecordLength = 16 << 20

var csvKeys = []string{"separator", "header", "names", "skip", "nulls"}

// formats has, for each format, its options beside encoding, and how to read a column's from.
var formats = map[schema.Format]struct {
	keys []string
	from func(r *reader, column *document.Node, c *schema.Column)
}{
	schema.JSON:   {nil, (*reader).fromPath},
	schema.CSV:    {csvKeys, (*reader).fromCSV},
	schema.TSV:    {csvKeys, (*reader).fromCSV},
	schema.XML:    {[]string{"message", "namespaces"}, (*reader).fromXML},
	schema.Fixed:  {[]string{"record_length", "positions", "skip", "nulls"}, (*reader).fromRange},
	schema.Weblog: {[]string{"log_format"}, (*reader).fromLog},
}

// readFormat reads a format's name, alone or as the key of its options.
func readFormat(f *schema.Feed, n *document.Node) {
	if f.Format = schema.JSON; n == nil {
		return
	}
	var options *document.Node
	if n.Shape == document.Mapping && len(n.Children) == 1 {
		options = n.Children[0]
		n = options.Derive(n.Key, options.Key)
	}
	f.Format = document.Choice(n, problem.Names(formats)...)
	f.Options.Header = f.Format == schema.CSV || f.Format == schema.TSV
	if f.Format == "" || options == nil || options.Shape == document.Scalar && options.Raw == "" {
		return
	}
	if options.HasOnly(slices.Concat([]string{"encoding"}, formats[f.Format].keys)...) {
		readFormatOptions(options, &f.Options)
	}
}

func readFormatOptions(n *document.Node, o *schema.FormatOptions) {
	if name, ok := n.Get("encoding").Text(); ok {
		if o.Encoding = charset.Named(name); o.Encoding == nil {
			n.Get("encoding").Report(fmt.Sprintf("unknown encoding %q", name), "use an IANA name, such as UTF-8, windows-1252, ISO-8859-1 or IBM037")
		}
	}
	o.Skip = n.Get("skip").Number(0, math.MaxInt32)
	o.Nulls = n.Get("nulls").Texts()
	o.Separator = readSeparator(n.Get("separator"))
	if o.Names = n.Get("names").Texts(); len(o.Names) > 0 {
		o.Header = false
	}
	if header := n.Get("header"); header != nil {
		o.Header = header.Flag()
	}
	for _, entry := range n.Get("namespaces").Entries(`acs: "http://example.com/acs"`) {
		if o.Namespaces == nil {
			o.Namespaces = map[string]string{}
		}
		o.Namespaces[entry.Key], _ = entry.Text()
	}
	if o.Message, _ = n.Get("message").Text(); strings.Contains(o.Message, ":") {
		n.Get("message").Report(fmt.Sprintf("message %q has a prefix", o.Message), "give the element's name alone")
	}
	o.RecordLength = n.Get("record_length").Number(1, maxRecordLength)
	o.Characters = document.Choice(n.Get("positions"), "bytes", "characters") == "characters"
	if o.RecordLength > 0 && o.Characters {
		n.Get("positions").Report("records of a fixed length count bytes", "remove positions or record_length")
	}
	if text, ok := n.Get("log_format").Text(); ok {
		var err error
		if o.Log, err = schema.ParseLogFormat(text); err != nil {
			n.Get("log_format").Report("log_format "+err.Error(), `copy the server's LogFormat, such as '%h %l %u %t "%r" %>s %b'`)
		}
	}
}

func readSeparator(n *document.Node) byte {
	text, ok := n.Text()
	switch {
	case !ok:
		return 0
	case text == "tab" || text == `\t`:
		return '\t'
	case len(text) > 1 || strings.ContainsAny(text, "\"\r\n\x00"):
		n.Report(fmt.Sprintf("%q cannot be a separator", text), `write one ASCII character in quotes, such as ";", or tab`)
	}
	return text[0]
}

// readRows reads the path of the repeated part.
func readRows(f *schema.Feed, n *document.Node) schema.Path {
	path := n.Path()
	switch format := f.Format; {
	case n == nil:
	case format == schema.XML:
		checkXMLPath(f, n, path, false)
	case format != schema.JSON && format != "":
		n.Report(fmt.Sprintf("a %s record has no repeated part", format), "remove rows")
		return nil
	}
	return path
}

// from settles where the value of a column that is not computed comes from.
func (r *reader) from(column *document.Node, c *schema.Column) {
	c.From = schema.Path{c.Name}
	from := column.Get("from")
	if from != nil && from.Shape == document.Scalar {
		switch name, isHeader := strings.CutPrefix(from.Raw, string(schema.MetaHeader)+"."); {
		case isHeader && name != "":
			c.Meta, c.From = schema.MetaHeader, schema.Path{string(schema.MetaHeader), name}
		case from.Raw == string(schema.MetaSubject) || from.Raw == string(schema.MetaArrivedAt):
			c.Meta, c.From = schema.Meta(from.Raw), schema.Path{from.Raw}
		case from.Raw == string(schema.MetaOperation) || from.Raw == string(schema.MetaChangeNo):
			c.Meta, c.From = schema.Meta(from.Raw), schema.Path{from.Raw}
			checkChangeColumn(from, c)
		}
	}
	if c.Meta == schema.MetaArrivedAt && c.Type.IsKnown() && (c.Type.Kind != value.Timestamp || c.Format != "") {
		from.Report(fmt.Sprintf("%s is a timestamp already", c.Meta), "give the column that type, and no format")
	}
	if format, ok := formats[r.feed.Format]; ok && c.Meta == "" {
		format.from(r, column, c)
	}
}

// checkChangeColumn holds a column from $operation or $change_no to a type that takes every value.
func checkChangeColumn(from *document.Node, c *schema.Column) {
	want := value.Type{Kind: value.BigInt}
	if c.Meta == schema.MetaOperation {
		want = value.Type{Kind: value.Text, Length: len("insert")}
	}
	if c.Type.IsKnown() && (c.Type.Kind != want.Kind || c.Type.Length < want.Length) {
		from.Report(fmt.Sprintf("%s does not fit %s", c.Meta, c.Type), "give the column the type "+want.String())
	}
}

func (r *reader) fromPath(column *document.Node, c *schema.Column) {
	if from := column.Get("from"); from != nil {
		c.From = from.Path()
	}
}

func (r *reader) fromXML(column *document.Node, c *schema.Column) {
	r.fromPath(column, c)
	checkXMLPath(r.feed, column, c.From, true)
}

func checkXMLPath(f *schema.Feed, n *document.Node, path schema.Path, mayEndInAttribute bool) {
	for i, level := range path {
		name, isAttribute := strings.CutPrefix(level, "@")
		if isAttribute && (i < len(path)-1 || !mayEndInAttribute) {
			n.Report(fmt.Sprintf("%q needs an element at %q", path, level), "name an attribute only at the end of a column's path")
		}
		if prefix, _, ok := strings.Cut(name, ":"); ok && f.Options.Namespaces[prefix] == "" {
			n.Report(fmt.Sprintf("the prefix in %q is not declared", level), "leave it out to match any namespace, or add it to the format's namespaces")
		}
	}
}

// fromName reads the name of a field in a flat record, where a dot is like any other character.
// A list of one name is never taken for $subject and its like.
func fromName(column *document.Node, c *schema.Column, known []string) {
	from := column.Get("from")
	if from != nil && from.Shape == document.List && len(from.Children) == 1 {
		from = from.Children[0]
	}
	if name, ok := from.Text(); ok {
		c.From = schema.Path{name}
	}
	if len(known) > 0 && !slices.ContainsFunc(known, func(name string) bool { return schema.FieldKey(name) == schema.FieldKey(c.From[0]) }) {
		column.Report(fmt.Sprintf("the format has no field %q", c.From[0]), problem.Suggest(c.From[0], known))
	}
}

func (r *reader) fromLog(column *document.Node, c *schema.Column) {
	fromName(column, c, r.feed.LogNames())
}

func (r *reader) fromCSV(column *document.Node, c *schema.Column) {
	switch options := &r.feed.Options; {
	case options.Header:
		fromName(column, c, nil)
	case !r.feed.ByPosition():
		fromName(column, c, options.Names)
	default:
		if r.position++; column.Get("from") != nil {
			r.position = column.Get("from").Number(1, math.MaxInt16)
		}
		c.From, c.Span = schema.Path{"field " + strconv.Itoa(r.position)}, schema.Span{Start: r.position - 1, End: r.position}
	}
}

func (r *reader) fromRange(column *document.Node, c *schema.Column) {
	const remedy = "write its first and last position, counted from 1, such as from: 1-8"
	from := column.Get("from")
	if from == nil {
		column.Report(fmt.Sprintf("%q has no place in the record", c.Name), remedy)
	}
	text, ok := from.Text()
	if !ok {
		return
	}
	firstText, lastText, isRange := strings.Cut(text, "-")
	if !isRange {
		lastText = firstText
	}
	first, _ := strconv.Atoi(strings.TrimSpace(firstText)) // what is no number is 0 or huge, and refused below
	last, _ := strconv.Atoi(strings.TrimSpace(lastText))
	switch length := r.feed.Options.RecordLength; {
	case first < 1 || last < first || last > maxRecordLength:
		from.Report(fmt.Sprintf("%q is not a range", text), remedy)
	case length > 0 && last > length:
		from.Report(fmt.Sprintf("%s lies beyond the record's %d bytes", text, length), "correct it, or record_length")
	}
	c.From, c.Span = schema.Path{text}, schema.Span{Start: first - 1, End: last}
}

// readValueFormat reads a column's format, which must suit its type.
func readValueFormat(f *schema.Feed, n *document.Node, t value.Type) schema.ValueFormat {
	text, ok := n.Text()
	if !ok || !t.IsKnown() {
		return ""
	}
	if (t.Kind == value.Timestamp || t.Kind == value.Date) && (strings.Contains(text, "%") || t.Kind == value.Date) {
		if err := convert.CheckPattern(text); err != nil {
			n.Report(fmt.Sprintf("the pattern %q %v", text, err), `write one such as "%d/%m/%Y %H:%M"`)
		}
		return schema.ValueFormat(text)
	}
	known := convert.Formats(t)
	if known == nil {
		n.Report(fmt.Sprintf("format does not apply to a %s", t), "remove it")
		return ""
	}
	format := document.Choice(n, known...)
	if format == schema.Packed && (f.Options.RecordLength == 0 || f.Options.Encoding.IsUTF16()) {
		n.Report("packed bytes may look like line ends, so they need records of a fixed length", "use format: {fixed: {record_length: N}}")
	}
	return format
}
