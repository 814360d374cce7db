package feedfile

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/document"
	"github.com/bucketgate/bucketgate/schema/problem"
)

// sources reads the keys of each kind of source.
var sources = map[string]func(r *reader, n *document.Node){
	"nats":  (*reader).natsSource,
	"mq":    (*reader).mqSource,
	"files": (*reader).filesSource,
	"table": (*reader).tableSource,
}

var (
	natsStream  = regexp.MustCompile(`^[^\s\pC.*>/\\]{1,255}$`)
	natsSubject = regexp.MustCompile(`^(([^\s\pC.*>]+|\*)\.)*([^\s\pC.*>]+|\*|>)$`)
	mqQueue     = regexp.MustCompile(`^[A-Za-z0-9._/%]{1,48}$`)
	filePattern = regexp.MustCompile(`^\PC*[^\pC/]$`)
	anyText     = regexp.MustCompile(``) // a problem would quote the URL, so its form is left to the database
	tableName   = regexp.MustCompile(`^[^\pC.]+(\.[^\pC.]+)?$`)
)

const (
	natsStreamRemedy = `use no spaces and none of . * > / \`
	mqQueueRemedy    = "use up to 48 letters, digits and . _ / %"
)

func (r *reader) source(n *document.Node) {
	kinds := problem.Names(sources)
	if !n.HasOnly(kinds...) {
		return
	}
	if len(n.Children) != 1 {
		n.Report("a feed has exactly one source", "give one of: "+strings.Join(kinds, ", "))
	}
	for _, entry := range n.Children {
		if read, ok := sources[entry.Key]; ok {
			read(r, entry)
		}
	}
}

func (r *reader) natsSource(n *document.Node) {
	if n.HasOnly("stream", "subject") {
		r.feed.Source.NATS = &schema.NATSSource{
			Stream:  n.Need("stream", "SALES").Expanded(natsStream, natsStreamRemedy),
			Subject: n.Need("subject", "sales").Expanded(natsSubject, "use words joined by dots, without spaces; * is any word, and a last > is the rest"),
		}
		r.feed.Source.InReceipts = r.feed.Source.NATS.Stream + " " + r.feed.Source.NATS.Subject
	}
}

func (r *reader) mqSource(n *document.Node) {
	if n.HasOnly("queue") {
		r.feed.Source.MQ = &schema.MQSource{
			Queue: n.Need("queue", "DEV.QUEUE.1").Expanded(mqQueue, mqQueueRemedy),
		}
	}
}

func (r *reader) filesSource(n *document.Node) {
	if !n.HasOnly("path", "follow") {
		return
	}
	path := n.Need("path", "incoming/*.csv")
	files := &schema.FilesSource{
		Path:   path.Expanded(filePattern, "name files, not their folder: incoming/*.csv, say"),
		Follow: n.Get("follow").Flag(),
	}
	switch _, err := filepath.Match(files.Path, ""); {
	case err != nil:
		path.Report(fmt.Sprintf("%q is not a valid pattern", path.Raw), "close each [ with a ]")
	case strings.Contains(files.Path, "**"):
		path.Report("** does not reach into folders of any depth", "write one * for each level, such as incoming/*/*.csv")
	}
	r.feed.Source.Files = files
}

func (r *reader) tableSource(n *document.Node) {
	if !n.HasOnly("url", "name", "key") {
		return
	}
	table := &schema.TableSource{
		URL:  schema.SecretURL(n.Need("url", `"${ORDERS_DATABASE_URL}"`).Expanded(anyText, "")),
		Name: n.Need("name", "orders").Expanded(tableName, "write the table's name, or schema.table"),
		Key:  n.Get("key").Texts(),
	}
	if owner, name, qualified := strings.Cut(table.Name, "."); qualified {
		table.Schema, table.Name = owner, name
	}
	if f := r.feed; f.Format != schema.JSON && f.Format != "" || f.Options.Encoding != nil {
		r.root.Get("format").Report("a table's changes need no format", "remove it")
	}
	r.feed.Source.Table = table
}
