package feedfile

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/document"
)

// The syntax of names that both sources and destinations have.
var (
	NATSStream = document.Syntax{
		Pattern: regexp.MustCompile(`^[^\s\pC.*>/\\]{1,255}$`),
		Remedy:  `use no spaces and none of . * > / \`,
	}
	MQQueue = document.Syntax{
		Pattern: regexp.MustCompile(`^[A-Za-z0-9._/%]{1,48}$`),
		Remedy:  "use up to 48 letters, digits and . _ / %",
	}
)

var (
	exactSubject = document.Syntax{
		Pattern: regexp.MustCompile(`^([^\s\pC.*>]+\.)*[^\s\pC.*>]+$`),
		Remedy:  "use words joined by dots, without spaces or wildcards",
	}
	folderPath = document.Syntax{Pattern: regexp.MustCompile(`^\PC+$`), Remedy: "name a folder"}
)

// Export has the feed keys of a deliverer that writes files.
var Export = DelivererKind{
	Name: schema.KindExport,
	Keys: []Key{
		{Name: "path", Required: true, Help: "The folder, from the working directory.", Value: Text},
		{
			Name: "format", Help: "CSV with a header, or a JSON object on each line.",
			Value: `{"enum": ["csv", "jsonl"], "default": "csv"}`,
		},
		{Name: "columns", Help: "The columns to take. The default is all.", Value: Texts},
	},
	Read: readExport,
}

func readExport(scope *Scope, n *document.Node, d *schema.Deliverer) {
	d.Export = &schema.Export{
		Path:    n.Need("path", "exports/sales").Literal(folderPath),
		Format:  cmp.Or(document.Choice(n.Get("format"), schema.ExportCSV, schema.ExportJSONL), schema.ExportCSV),
		Columns: scope.ColumnsOrAll(n.Get("columns")),
	}
}

// Publish has the feed keys of a deliverer that sends to a queue.
var Publish = DelivererKind{
	Name: schema.KindPublish,
	Keys: []Key{
		{
			Name: "nats", Help: "A subject of a NATS JetStream stream.",
			Value: `{
			"type": "object",
			"additionalProperties": false,
			"required": ["stream", "subject"],
			"properties": {
				"stream": {"description": "The stream. A missing one is created.", "$ref": "#/$defs/text"},
				"subject": {"description": "The subject, without wildcards.", "$ref": "#/$defs/text"}
			}
		}`,
		},
		{
			Name: "mq", Help: "An IBM MQ queue.",
			Value: `{
			"type": "object",
			"additionalProperties": false,
			"required": ["queue"],
			"properties": {"queue": {"description": "The queue's name.", "$ref": "#/$defs/text"}}
		}`,
		},
		{Name: "columns", Help: "The columns to take. The default is all.", Value: Texts},
	},
	Rules: `{"oneOf": [{"required": ["nats"]}, {"required": ["mq"]}]}`,
	Read:  readPublish,
}

func readPublish(scope *Scope, n *document.Node, d *schema.Deliverer) {
	d.Publish = &schema.Publish{To: readDestination(n), Columns: scope.ColumnsOrAll(n.Get("columns"))}
}

// readDestination reads the key nats or mq of n.
func readDestination(n *document.Node) (to schema.Destination) {
	if (n.Get("nats") == nil) == (n.Get("mq") == nil) {
		n.Report(n.Key+" needs exactly one queue to send to",
			"give it nats: {stream: OUT, subject: out} or mq: {queue: OUT}")
	}
	to.NATS = readNATSDestination(n.Get("nats"))
	if mq := n.Get("mq"); mq.HasOnly("queue") {
		to.MQ = &schema.MQSource{Queue: mq.Need("queue", "DEV.QUEUE.2").Literal(MQQueue)}
	}
	return to
}

func readNATSDestination(n *document.Node) *schema.NATSSource {
	if !n.HasOnly("stream", "subject") {
		return nil
	}
	return &schema.NATSSource{
		Stream:  n.Need("stream", "OUT").Literal(NATSStream),
		Subject: n.Need("subject", "out").Literal(exactSubject),
	}
}

func withoutEventTime(f *schema.Feed, columns []schema.Column) []schema.Column {
	return slices.DeleteFunc(columns, func(c schema.Column) bool { return f.ColumnIndex(c.Name) == f.EventTime })
}

// checkCircles reports what a feed would send into its own source.
func checkCircles(f *schema.Feed, root *document.Node) {
	if f.Notifies(f.Source) {
		root.Get("notify").Report("notify sends to the feed's own source, which would load the notifications",
			"send them elsewhere")
	}
	for _, d := range f.Deliverers {
		if d.SendsTo(f.Source) {
			root.Get("deliver", d.Name).Report(d.Name+" writes to the feed's own source, so its rows would go round for ever",
				"send them elsewhere")
		}
	}
}
