package schema

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Export is a folder with a file for each bucket.
type Export struct {
	Path    string // from the working directory
	Format  ExportFormat
	Columns []Column
}

// ExportFormat is how an export spells rows, and the ending of its files' names.
type ExportFormat string

// The formats of an export.
const (
	ExportCSV   ExportFormat = "csv"
	ExportJSONL ExportFormat = "jsonl"
)

// Publish is a queue that gets a message for each row.
type Publish struct {
	To      Destination
	Columns []Column
}

// Destination is a queue that the gateway sends to. Exactly one field is set.
type Destination struct {
	NATS *NATSSource
	MQ   *MQSource
}

func (d Destination) String() string {
	if d.NATS != nil {
		return fmt.Sprintf("NATS stream %s, subject %s", d.NATS.Stream, d.NATS.Subject)
	}
	return "MQ queue " + d.MQ.Queue
}

var (
	exactSubject = regexp.MustCompile(`^([^\s\pC.*>]+\.)*[^\s\pC.*>]+$`)
	folderPath   = regexp.MustCompile(`^\PC+$`)
)

func (p *parser) export(n *node, d *Deliverer) {
	d.Export = &Export{
		Path:    p.literal(p.need(n, "path", "exports/sales"), folderPath, "name a folder"),
		Format:  cmp.Or(choice(p, n.get("format"), ExportCSV, ExportJSONL), ExportCSV),
		Columns: p.chosenColumns(n.get("columns"), d),
	}
}

func (p *parser) publish(n *node, d *Deliverer) {
	d.Publish = &Publish{To: p.destination(n), Columns: p.chosenColumns(n.get("columns"), d)}
}

// destination reads the key nats or mq of n.
func (p *parser) destination(n *node) (to Destination) {
	if (n.get("nats") == nil) == (n.get("mq") == nil) {
		p.report(n.line, n.key+" needs exactly one queue to send to", "give it nats: {stream: OUT, subject: out} or mq: {queue: OUT}")
	}
	to.NATS = p.natsDestination(n.get("nats"))
	if mq := n.get("mq"); p.mapping(mq, "queue") {
		to.MQ = &MQSource{Queue: p.literal(p.need(mq, "queue", "DEV.QUEUE.2"), mqQueue, mqQueueRemedy)}
	}
	return to
}

func (p *parser) natsDestination(n *node) *NATSSource {
	if !p.mapping(n, "stream", "subject") {
		return nil
	}
	return &NATSSource{
		Stream:  p.literal(p.need(n, "stream", "OUT"), natsStream, natsStreamRemedy),
		Subject: p.literal(p.need(n, "subject", "out"), exactSubject, "use words joined by dots, without spaces or wildcards"),
	}
}

// literal reads a key that is part of the stored definition, and so must mean the same everywhere.
func (p *parser) literal(n *node, valid *regexp.Regexp, remedy string) string {
	if n != nil && strings.Contains(n.text, "${") {
		p.report(n.line, n.key+" cannot read the environment, since all gateways of the feed share it", "write the value here")
		return n.text
	}
	return p.expanded(n, valid, remedy)
}

// chosenColumns reads a deliverer's list of columns. Without one it takes all that its rows have.
func (p *parser) chosenColumns(n *node, d *Deliverer) []Column {
	if n != nil {
		return p.targetColumns(p.filledList(n), d.Grain, nameSet{})
	}
	record := slices.IndexFunc(p.feed.Records, func(r Record) bool { return r.Name == d.Record })
	var columns []Column
	for i, c := range p.feed.Columns {
		ofRecord := record < 0 || c.IsLoadTime() || i < len(p.feed.Records[record].Layout.Columns) && p.feed.Records[record].Layout.Columns[i].hasSource()
		if ofRecord && !c.IsInternal() && (d.Grain == GrainLine || !c.PerLine) {
			columns = append(columns, c)
		}
	}
	return columns
}

func (p *parser) withoutEventTime(columns []Column) []Column {
	return slices.DeleteFunc(columns, func(c Column) bool { return p.feed.ColumnIndex(c.Name) == p.feed.EventTime })
}

// checkCircles reports what a feed would send into its own source.
func (p *parser) checkCircles(root *node) {
	if p.feed.notifies(p.feed.Source) {
		p.report(root.get("notify").line, "notify sends to the feed's own source, which would load the notifications", "send them elsewhere")
	}
	for _, d := range p.feed.Deliverers {
		if d.sendsTo(p.feed.Source) {
			p.report(root.get("deliver", d.Name).line, d.Name+" writes to the feed's own source, so its rows would go round for ever", "send them elsewhere")
		}
	}
}

// SendsTo reports whether the feed's rows or notifications reach a source.
func (f *Feed) SendsTo(to Source) bool {
	return f.notifies(to) || slices.ContainsFunc(f.Deliverers, func(d Deliverer) bool { return d.sendsTo(to) })
}

func (f *Feed) notifies(to Source) bool {
	return f.Notify != nil && to.overlaps(Source{NATS: f.Notify})
}

func (d Deliverer) sendsTo(to Source) bool {
	if d.Export != nil && to.Files != nil {
		// A bad pattern is reported with the source.
		matches, _ := filepath.Match(filepath.Clean(to.Files.Path), filepath.Join(d.Export.Path, d.Name+"_."+string(d.Export.Format)))
		return matches
	}
	return d.Publish != nil && to.overlaps(Source{NATS: d.Publish.To.NATS, MQ: d.Publish.To.MQ})
}
