package schema

import (
	"fmt"
	"path/filepath"
	"slices"
)

// Export is a folder with a file for each bucket.
type Export struct {
	Path    string // from the working directory
	Format  ExportFormat
	Columns []Column
}

// ExportFormat is how an export writes rows, and the ending of its files' names.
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

// SendsTo reports whether the feed's rows or notifications reach a source.
func (f *Feed) SendsTo(to Source) bool {
	return f.Notifies(to) || slices.ContainsFunc(f.Deliverers, func(d Deliverer) bool { return d.SendsTo(to) })
}

// Notifies reports whether the feed's notifications reach a source.
func (f *Feed) Notifies(to Source) bool {
	return f.Notify != nil && to.Overlaps(Source{NATS: f.Notify})
}

// SendsTo reports whether the deliverer's rows reach a source.
func (d Deliverer) SendsTo(to Source) bool {
	if d.Export != nil && to.Files != nil {
		// A bad pattern is reported with the source.
		matches, _ := filepath.Match(filepath.Clean(to.Files.Path), filepath.Join(d.Export.Path, d.Name+"_."+string(d.Export.Format)))
		return matches
	}
	return d.Publish != nil && to.Overlaps(Source{NATS: d.Publish.To.NATS, MQ: d.Publish.To.MQ})
}
