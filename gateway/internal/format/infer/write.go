package infer

import (
	"bytes"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bucketgate/bucketgate/gateway/internal/format/csvfmt"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/value"
)

const (
	lineWidth  = 100
	maxLeftOut = 50 // the most skipped fields that the feed file lists
)

var (
	plainScalar = regexp.MustCompile(`^[A-Za-z_][\w.]*$`)
	yamlWords   = regexp.MustCompile(`^(?i:null|true|false|yes|no|on|off|y|n)$`)
	extension   = regexp.MustCompile(`(\.[A-Za-z]+)(\.gz)?$`)
)

// scalar formats a string for YAML. Go's quoting is valid in YAML's double quotes.
func scalar(text string) string {
	if plainScalar.MatchString(text) && !yamlWords.MatchString(text) {
		return text
	}
	return strconv.Quote(text)
}

func pathText(path schema.Path) string {
	if path.Dotted() {
		return scalar(path.String())
	}
	levels := make([]string, len(path))
	for i, level := range path {
		levels[i] = scalar(level)
	}
	return "[" + strings.Join(levels, ", ") + "]"
}

type writer struct {
	*plan
	out bytes.Buffer
}

func (w *writer) linef(text string, args ...any) { fmt.Fprintf(&w.out, text+"\n", args...) }

func (p *plan) write() []byte {
	w := &writer{plan: p}
	w.linef("# Inferred from a sample. Its types leave room, but other data may need more.")
	w.linef("name: %s", scalar(p.Name))
	w.writeSource()
	w.writeFormat()
	if p.rows != nil {
		w.linef("rows: %s  # each gives a row; of what repeats, this holds the most", pathText(p.rows.path))
	}
	w.writeTime()
	if c := p.mark.witness; c != nil && p.markMatters() {
		w.linef(`decimal_mark: "%c"  # as the values of %s show`, decimalMarks[p.mark.reading], c.name)
	}
	w.writeColumns()
	w.writeDeliverers()
	return w.out.Bytes()
}

// markMatters reports whether the feed file must declare its decimal mark. It need not if the mark is a point, and
// every column's numbers read the same without the declaration.
func (p *plan) markMatters() bool {
	return decimalMarks[p.mark.reading] == ',' || slices.ContainsFunc(p.columns, func(c *column) bool {
		return c.values.numbers[open] != c.values.numbers[p.mark.reading]
	})
}

func (w *writer) writeSource() {
	ending := extension.FindString(filepath.Base(w.File))
	if ending == "" {
		ending = "." + w.format.Name
	}
	files := fmt.Sprintf(`files: {path: "incoming/*%s"}`, ending)
	queue := fmt.Sprintf("nats: {stream: %s, subject: %s}", scalar(strings.ToUpper(w.Name)), scalar(w.Name))
	if w.oneLiners {
		w.linef("source:\n  %s\n  # or %s", queue, files)
	} else {
		w.linef("source:\n  %s\n  # or %s", files, queue)
	}
}

func (w *writer) writeFormat() {
	name, t := w.format.Name, &w.table
	var options []string
	add := func(text string, args ...any) { options = append(options, fmt.Sprintf(text, args...)) }
	if w.Encoding != nil {
		add("encoding: %s", scalar(w.Encoding.String()))
	}
	if message := w.message; message != "" {
		w.linef("# Each %s is a message, and what lies outside them is not read.", scalar(message))
		add("message: %s", scalar(message))
	}
	switch separator := w.separator; separator {
	case 0, ',':
	case '\t':
		name = csvfmt.TSV.Name
	default:
		add(`separator: "%c"`, separator)
	}
	switch {
	case t.byPosition && t.header != nil:
		w.linef("# Fields are read by number, since a name in the header is missing, repeated or reserved.")
	case t.byPosition:
		w.linef("# The first record looks like data, so fields are read by number. If it is a header, add a line to skip.")
	case t.doubtful:
		w.linef("# The first record is taken for a header. If it is data, set header: false, and each from to a number.")
	}
	if t.byPosition {
		add("header: false")
	}
	if t.byPosition && t.skip > 0 {
		add("skip: %d", t.skip)
	} else if t.above > csvfmt.MaxTitleLines {
		add("skip: %d", t.headerLine-1)
	}
	if len(options) == 0 {
		w.linef("format: %s", name)
	} else {
		w.linef("format:\n  %s: {%s}", name, strings.Join(options, ", "))
	}
}

func (w *writer) writeTime() {
	if w.eventTime != nil {
		w.linef("event_time: %s  # the likeliest; a message without it is a reject", scalar(w.eventTime.name))
	} else {
		w.linef("# No event_time: no time is sure to be in every message, so rows get the time of their loading.")
	}
	if slices.ContainsFunc(w.columns, func(c *column) bool { return c.typ.Kind == value.Timestamp && c.values.local }) {
		w.linef("timezone: UTC  # CHECK: the sample has times without an offset; name their zone, such as Europe/London")
	} else {
		w.linef("timezone: UTC  # in which hours and days are cut")
	}
	if c := w.order.witness; c != nil {
		w.linef("date_order: %s  # as the values of %s show", dateOrders[w.order.reading], c.name)
	}
}

func (w *writer) writeColumns() {
	w.linef("columns:")
	for _, c := range w.columns {
		from := pathText(c.from)
		if w.table.byPosition {
			from = c.from[0]
		} else if w.isTable() && !strings.HasPrefix(c.from[0], "$") {
			from = scalar(c.from[0])
		}
		if c.note != "" {
			w.linef("  # %s: %s.", c.name, c.note)
		}
		switch name := scalar(c.name); {
		case slices.Equal(c.from, schema.Path{c.name}) && !w.table.byPosition:
			w.linef("  %s: %s", name, c.typ)
		case c.typ.Kind == value.Decimal:
			w.linef(`  %s: {type: "%s", from: %s}`, name, c.typ, from)
		default:
			w.linef("  %s: {type: %s, from: %s}", name, c.typ, from)
		}
	}
	for _, what := range w.leftOut[:min(len(w.leftOut), maxLeftOut)] {
		w.linef("  # Left out: %s.", what)
	}
	if more := len(w.leftOut) - maxLeftOut; more > 0 {
		w.linef("  # Left out: %d more.", more)
	}
}

func (w *writer) writeDeliverers() {
	w.linef("deliver:\n  %s:\n    kind: fact", scalar("fact_"+w.Name))
	w.writeColumnList(func(*column) bool { return true })
	if w.rows != nil && w.rows.messages < w.fields.root.objects {
		w.linef("  %s:  # some messages have no line, and reach only this table", scalar("head_"+w.Name))
		w.linef("    kind: fact\n    grain: message")
		w.writeColumnList(func(c *column) bool { return !c.perLine })
	}
	w.linef("  # %s:\n  #   kind: aggregate\n  #   every: day", scalar("daily_"+w.Name))
	if c := w.first(func(c *column) bool {
		return c.typ.Kind == value.Text && c.note == "" && !c.says(countWords) && !slices.Contains([]string{"period_start", "total"}, c.name)
	}); c != nil {
		w.linef("  #   by: [%s]", scalar(c.name))
	}
	measures := "row_count: count"
	if c := w.first(func(c *column) bool { return c.typ.Kind == value.Decimal && c.perLine == (w.rows != nil) }); c != nil {
		measures += ", total: " + strconv.Quote("sum("+c.name+")")
	}
	w.linef("  #   measures: {%s}", measures)
}

func (w *writer) first(fits func(*column) bool) *column {
	if i := slices.IndexFunc(w.columns, fits); i >= 0 {
		return w.columns[i]
	}
	return nil
}

func (w *writer) writeColumnList(wanted func(*column) bool) {
	line, between := "    columns: [", ""
	for _, c := range w.columns {
		if c == w.eventTime || !wanted(c) {
			continue
		}
		if name := scalar(c.name); between != "" && len(line)+len(name) > lineWidth {
			w.linef("%s,", line)
			line = "      " + name
		} else {
			line, between = line+between+name, ", "
		}
	}
	w.linef("%s]", line)
}
