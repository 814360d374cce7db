package schema

import (
	"cmp"
	"encoding"
	"fmt"
	"slices"
	"time"
	_ "time/tzdata" // a feed's zone must not depend on what the host has installed
)

// loadedAt is the event time of a feed that names none.
const loadedAt = "loaded_at"

var feedKeys = []string{
	"name", "source", "format", "rows", "event_time", "timezone", "date_order", "decimal_mark",
	"bucket", "dedupe", "filter", "rate", "shed", "columns", "record_type", "records", "deliver", "jobs", "metrics", "notify",
}

// Parse reads one feed file. The error is Problems.
func Parse(file string, text []byte) (*Feed, error) {
	return parse(file, text, (*parser).local, (*parser).checkReach, (*parser).linkAlone)
}

func parse(file string, text []byte, steps ...func(*parser, *node)) (*Feed, error) {
	p := &parser{feed: &Feed{File: file}}
	root := p.document(text)
	if p.mapping(root, feedKeys...) {
		p.definition(root)
		for _, step := range steps {
			step(p, root)
		}
	}
	if len(p.problems) > 0 {
		return nil, p.problems.sorted()
	}
	return p.feed, nil
}

// definition reads all that shapes rows and tables.
func (p *parser) definition(root *node) {
	f := p.feed
	f.document = root
	f.Name = p.feedName(p.need(root, "name", "sales"))
	p.format(root.get("format"))
	f.Rows = p.rows(root.get("rows"))
	f.Zone = p.zone(root.get("timezone"))
	f.DateOrder = choice(p, root.get("date_order"), DayFirst, MonthFirst)
	if mark := choice(p, root.get("decimal_mark"), ".", ","); mark != "" {
		f.DecimalMark = mark[0]
	}
	p.columns(p.need(root, "columns", "{id: bigint}"))
	p.changeColumns(root.get("deliver"))
	p.records(root)
	p.eventTime(root.get("event_time"))
	f.Dedupe = p.dedupe(root.get("dedupe"))
	f.Filter = p.filter(root.get("filter"))

	// Deliverers copy columns, and may widen the envelope, which changes those. A trial settles it first.
	trial := parser{feed: f, envelope: p.envelope}
	trial.deliverers(root.get("deliver"))
	p.envelope = trial.envelope
	for i := range f.Columns {
		f.Columns[i].PerLine = p.depth(f.Columns[i]) > p.envelope
	}
	p.completeRecords()
	p.elementColumns()
	f.Deliverers = p.deliverers(root.get("deliver"))
	p.checkMastersFirst()
	p.tasks(root)
	f.Notify = p.notify(root.get("notify"))
	p.problems = append(p.problems, checkTables([]*Feed{f})...)
}

// local reads what may differ between the gateways of one feed.
func (p *parser) local(root *node) {
	p.source(p.need(root, "source", "{nats: {stream: SALES, subject: sales}}"))
	p.checkCircles(root)
	p.feed.Rate, p.feed.Shed = p.rate(root.get("rate")), p.shed(root.get("shed"))
	if n := root.get("bucket"); p.mapping(n, "size", "max_age", "max_bytes") {
		limits := &p.feed.Bucket
		p.unmarshal(n.get("size"), &limits.Size, "write 20000, say")
		p.unmarshal(n.get("max_bytes"), &limits.MaxBytes, "write 64MiB, say")
		limits.MaxAge = p.age(n.get("max_age"))
	}
}

func (p *parser) unmarshal(n *node, into encoding.TextUnmarshaler, remedy string) {
	if text, ok := p.text(n); ok {
		if err := into.UnmarshalText([]byte(text)); err != nil {
			p.report(n.line, fmt.Sprintf("%s: %v", n.key, err), remedy)
		}
	}
}

func (p *parser) zone(n *node) *time.Location {
	name, ok := p.text(n)
	if !ok {
		return time.UTC
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" {
		p.report(n.line, fmt.Sprintf("unknown time zone %q", name), "use an IANA name, such as Europe/Helsinki or UTC")
	}
	return zone
}

func (p *parser) eventTime(n *node) {
	f := p.feed
	if n == nil {
		for _, c := range f.Columns {
			if sameName(c.Name, loadedAt) {
				p.report(cmp.Or(f.document.get("columns", c.Name), f.document.get("records")).line, "a feed without event_time gets a column loaded_at of its own",
					"rename this column, or set event_time")
			}
		}
		f.EventTime = len(f.Columns)
		f.Columns = append(f.Columns, Column{Name: loadedAt, Type: Type{Kind: Timestamp}, Required: true})
		return
	}
	f.EventTime = p.columnIndex(n, GrainMessage)
	if f.EventTime < 0 {
		return
	}
	c := &f.Columns[f.EventTime]
	c.Required = true
	if c.Type.Kind != Timestamp && c.Type.known() {
		p.report(n.line, fmt.Sprintf("the event time %q is %s", c.Name, c.Type), "name a timestamp column")
	}
}

func (p *parser) dedupe(n *node) *Dedupe {
	if !p.mapping(n, "key", "within") {
		return nil
	}
	d := &Dedupe{Within: p.age(p.need(n, "within", "24h"))}
	for _, item := range p.filledList(p.need(n, "key", "[id]")) {
		switch i := p.columnIndex(item, GrainMessage); {
		case i < 0:
		case slices.Contains(d.Key, i):
			p.report(item.line, fmt.Sprintf("%q is in the key twice", item.text), "keep one of the two")
		case p.feed.Columns[i].IsLoadTime():
			p.report(item.line, "loaded_at differs for every message, so no repeat would be found", "take it out of the key")
		default:
			d.Key = append(d.Key, i)
		}
	}
	return d
}
