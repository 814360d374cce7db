package schema

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/bucketgate/bucketgate/schema/charset"
)

const maxRecordLength = 16 << 20

var csvKeys = []string{"separator", "header", "names", "skip", "nulls"}

// formats has, for each format, its options beside encoding, and how to read a column's from.
var formats = map[Format]struct {
	keys []string
	from func(p *parser, column *node, c *Column)
}{
	JSON:   {nil, (*parser).fromPath},
	CSV:    {csvKeys, (*parser).fromCSV},
	TSV:    {csvKeys, (*parser).fromCSV},
	XML:    {[]string{"message", "namespaces"}, (*parser).fromXML},
	Fixed:  {[]string{"record_length", "positions", "skip", "nulls"}, (*parser).fromRange},
	Weblog: {[]string{"log_format"}, (*parser).fromLog},
}

// format reads a format's name, alone or as the key of its options.
func (p *parser) format(n *node) {
	f := p.feed
	if f.Format = JSON; n == nil {
		return
	}
	var options *node
	if n.shape == shapeMapping && len(n.children) == 1 {
		options = n.children[0]
		n = &node{shape: shapeScalar, key: n.key, line: options.line, text: options.key}
	}
	f.Format = choice(p, n, namesOf(formats)...)
	f.Options.Header = f.Format == CSV || f.Format == TSV
	if f.Format == "" || options == nil || options.shape == shapeScalar && options.text == "" {
		return
	}
	if p.mapping(options, slices.Concat([]string{"encoding"}, formats[f.Format].keys)...) {
		p.formatOptions(options, &f.Options)
	}
}

func (p *parser) formatOptions(n *node, o *FormatOptions) {
	if name, ok := p.text(n.get("encoding")); ok {
		if o.Encoding = charset.Named(name); o.Encoding == nil {
			p.report(n.get("encoding").line, fmt.Sprintf("unknown encoding %q", name), "use an IANA name, such as UTF-8, windows-1252, ISO-8859-1 or IBM037")
		}
	}
	o.Skip = p.number(n.get("skip"), 0, math.MaxInt32)
	o.Nulls = p.texts(n.get("nulls"))
	o.Separator = p.separator(n.get("separator"))
	if o.Names = p.texts(n.get("names")); len(o.Names) > 0 {
		o.Header = false
	}
	if header := n.get("header"); header != nil {
		o.Header = p.flag(header)
	}
	for _, entry := range p.entries(n.get("namespaces"), `acs: "http://example.com/acs"`) {
		if o.Namespaces == nil {
			o.Namespaces = map[string]string{}
		}
		o.Namespaces[entry.key], _ = p.text(entry)
	}
	if o.Message, _ = p.text(n.get("message")); strings.Contains(o.Message, ":") {
		p.report(n.get("message").line, fmt.Sprintf("message %q has a prefix", o.Message), "give the element's name alone")
	}
	o.RecordLength = p.number(n.get("record_length"), 1, maxRecordLength)
	o.Characters = choice(p, n.get("positions"), "bytes", "characters") == "characters"
	if o.RecordLength > 0 && o.Characters {
		p.report(n.get("positions").line, "records of a fixed length count bytes", "remove positions or record_length")
	}
	if text, ok := p.text(n.get("log_format")); ok {
		var err error
		if o.Log, err = parseLogFormat(text); err != nil {
			p.report(n.get("log_format").line, "log_format "+err.Error(), `copy the server's LogFormat, such as '%h %l %u %t "%r" %>s %b'`)
		}
	}
}

func (p *parser) separator(n *node) byte {
	text, ok := p.text(n)
	switch {
	case !ok:
		return 0
	case text == "tab" || text == `\t`:
		return '\t'
	case len(text) > 1 || strings.ContainsAny(text, "\"\r\n\x00"):
		p.report(n.line, fmt.Sprintf("%q cannot be a separator", text), `write one ASCII character in quotes, such as ";", or tab`)
	}
	return text[0]
}

// rows reads the path of the repeated part.
func (p *parser) rows(n *node) Path {
	path := p.path(n)
	switch format := p.feed.Format; {
	case n == nil:
	case format == XML:
		p.checkXMLPath(n.line, path, false)
	case format != JSON && format != "":
		p.report(n.line, fmt.Sprintf("a %s record has no repeated part", format), "remove rows")
		return nil
	}
	return path
}

// from settles where the value of a column that is not computed comes from.
func (p *parser) from(column *node, c *Column) {
	c.From = Path{c.Name}
	from := column.get("from")
	if from != nil && from.shape == shapeScalar {
		switch name, isHeader := strings.CutPrefix(from.text, string(MetaHeader)+"."); {
		case isHeader && name != "":
			c.Meta, c.From = MetaHeader, Path{string(MetaHeader), name}
		case from.text == string(MetaSubject) || from.text == string(MetaArrivedAt):
			c.Meta, c.From = Meta(from.text), Path{from.text}
		case from.text == string(MetaOperation) || from.text == string(MetaChangeNo):
			c.Meta, c.From = Meta(from.text), Path{from.text}
			p.checkChangeColumn(from, c)
		}
	}
	if c.Meta == MetaArrivedAt && c.Type.known() && (c.Type.Kind != Timestamp || c.Format != "") {
		p.report(from.line, fmt.Sprintf("%s is a timestamp already", c.Meta), "give the column that type, and no format")
	}
	if format, ok := formats[p.feed.Format]; ok && c.Meta == "" {
		format.from(p, column, c)
	}
}

// checkChangeColumn holds a column from $operation or $change_no to a type that takes every value.
func (p *parser) checkChangeColumn(from *node, c *Column) {
	want := Type{Kind: BigInt}
	if c.Meta == MetaOperation {
		want = Type{Kind: Text, Length: len("insert")}
	}
	if c.Type.known() && (c.Type.Kind != want.Kind || c.Type.Length < want.Length) {
		p.report(from.line, fmt.Sprintf("%s does not fit %s", c.Meta, c.Type), "give the column the type "+want.String())
	}
}

func (p *parser) fromPath(column *node, c *Column) {
	if from := column.get("from"); from != nil {
		c.From = p.path(from)
	}
}

func (p *parser) fromXML(column *node, c *Column) {
	p.fromPath(column, c)
	p.checkXMLPath(column.line, c.From, true)
}

func (p *parser) checkXMLPath(line int, path Path, mayEndInAttribute bool) {
	for i, level := range path {
		name, isAttribute := strings.CutPrefix(level, "@")
		if isAttribute && (i < len(path)-1 || !mayEndInAttribute) {
			p.report(line, fmt.Sprintf("%q needs an element at %q", path, level), "name an attribute only at the end of a column's path")
		}
		if prefix, _, ok := strings.Cut(name, ":"); ok && p.feed.Options.Namespaces[prefix] == "" {
			p.report(line, fmt.Sprintf("the prefix in %q is not declared", level), "leave it out to match any namespace, or add it to the format's namespaces")
		}
	}
}

// fromName reads the name of a field in a flat record, where a dot is like any other character.
// A list of one name is never taken for $subject and its like.
func (p *parser) fromName(column *node, c *Column, known []string) {
	from := column.get("from")
	if from != nil && from.shape == shapeList && len(from.children) == 1 {
		from = from.children[0]
	}
	if name, ok := p.text(from); ok {
		c.From = Path{name}
	}
	if len(known) > 0 && !slices.ContainsFunc(known, func(name string) bool { return FieldKey(name) == FieldKey(c.From[0]) }) {
		p.report(column.line, fmt.Sprintf("the format has no field %q", c.From[0]), suggest(c.From[0], known))
	}
}

func (p *parser) fromLog(column *node, c *Column) {
	p.fromName(column, c, p.feed.LogNames())
}

func (p *parser) fromCSV(column *node, c *Column) {
	switch options := &p.feed.Options; {
	case options.Header:
		p.fromName(column, c, nil)
	case !p.feed.ByPosition():
		p.fromName(column, c, options.Names)
	default:
		if p.position++; column.get("from") != nil {
			p.position = p.number(column.get("from"), 1, math.MaxInt16)
		}
		c.From, c.Span = Path{"field " + strconv.Itoa(p.position)}, Span{p.position - 1, p.position}
	}
}

func (p *parser) fromRange(column *node, c *Column) {
	const remedy = "write its first and last position, counted from 1, such as from: 1-8"
	from := column.get("from")
	if from == nil {
		p.report(column.line, fmt.Sprintf("%q has no place in the record", c.Name), remedy)
	}
	text, ok := p.text(from)
	if !ok {
		return
	}
	firstText, lastText, isRange := strings.Cut(text, "-")
	if !isRange {
		lastText = firstText
	}
	first, _ := strconv.Atoi(strings.TrimSpace(firstText)) // what is no number is 0 or huge, and refused below
	last, _ := strconv.Atoi(strings.TrimSpace(lastText))
	switch length := p.feed.Options.RecordLength; {
	case first < 1 || last < first || last > maxRecordLength:
		p.report(from.line, fmt.Sprintf("%q is not a range", text), remedy)
	case length > 0 && last > length:
		p.report(from.line, fmt.Sprintf("%s lies beyond the record's %d bytes", text, length), "correct it, or record_length")
	}
	c.From, c.Span = Path{text}, Span{first - 1, last}
}

// valueFormat reads a column's format, which must suit its type.
func (p *parser) valueFormat(n *node, t Type) ValueFormat {
	text, ok := p.text(n)
	if !ok || !t.known() {
		return ""
	}
	var known []ValueFormat
	switch {
	case (t.Kind == Timestamp || t.Kind == Date) && (strings.Contains(text, "%") || t.Kind == Date):
		if err := checkPattern(text); err != nil {
			p.report(n.line, fmt.Sprintf("the pattern %q %v", text, err), `write one such as "%d/%m/%Y %H:%M"`)
		}
		return ValueFormat(text)
	case t.Kind == Timestamp:
		known = namesOf(epochScales)
	case t.Kind == Text:
		known = []ValueFormat{tidyFormat}
	case t.exact():
		known = []ValueFormat{Packed, zonedFormat}
	default:
		p.report(n.line, fmt.Sprintf("format does not apply to a %s", t), "remove it")
		return ""
	}
	format := choice(p, n, known...)
	if format == Packed && (p.feed.Options.RecordLength == 0 || p.feed.Options.Encoding.IsUTF16()) {
		p.report(n.line, "packed bytes may look like line ends, so they need records of a fixed length", "use format: {fixed: {record_length: N}}")
	}
	return format
}
