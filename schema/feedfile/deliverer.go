package feedfile

import (
	"cmp"
	"slices"
	"strings"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/document"
	"github.com/bucketgate/bucketgate/schema/problem"
)

const maxPriority = 1000

var delivererKeys = []string{"kind", "priority", "grain", "record", "filter", "description"}

func (r *reader) deliverers(n *document.Node) []schema.Deliverer {
	var deliverers []schema.Deliverer
	for _, entry := range n.Entries("fact_sales: {kind: fact}") {
		checkTableName(entry, "deliverer")
		if entry.Is(document.Mapping, "write at least {kind: fact}") {
			deliverers = append(deliverers, r.deliverer(entry))
		}
	}
	for _, kind := range r.kinds.Deliverers {
		if n := r.root.Get(string(kind.Name)); kind.FeedHelp != "" && n.HasOnly(keyNames(kind.Keys)...) {
			deliverers = append(deliverers, r.feedDeliverer(kind, n))
		}
	}
	return deliverers
}

// feedDeliverer reads a deliverer that is a key of the feed itself.
func (r *reader) feedDeliverer(kind DelivererKind, n *document.Node) schema.Deliverer {
	d := schema.Deliverer{Name: string(kind.Name) + "_" + r.feed.Name, Kind: kind.Name, Priority: 1, Grain: schema.GrainMessage}
	if name, ok := n.Get("table").Text(); ok {
		d.Name = name
		checkTableName(n.Get("table").Derive(name, ""), "table")
	}
	kind.Read(r.messageScope(), n, &d)
	return d
}

// feedKeys lists the keys of a feed file.
func (p *Parser) feedKeys() []string {
	keys := slices.Clone(commonFeedKeys)
	for _, kind := range p.Deliverers {
		if kind.FeedHelp != "" {
			keys = append(keys, string(kind.Name))
		}
	}
	return keys
}

// nodeOf returns a deliverer's mapping.
func (f file) nodeOf(d *schema.Deliverer) *document.Node {
	return cmp.Or(f.root.Get(string(d.Kind)), f.root.Get("deliver", d.Name))
}

func (r *reader) deliverer(n *document.Node) schema.Deliverer {
	d := schema.Deliverer{Name: n.Key, Priority: max(1, n.Get("priority").Number(1, maxPriority))}
	if description := n.Get("description"); description.Is(document.Scalar, document.PutInQuotes) {
		d.Description = strings.TrimSpace(description.Raw)
		if strings.ContainsRune(d.Description, 0) {
			description.Report("the description holds a NUL", "remove it")
		}
	}
	scope := r.scope(n, &d)
	kinds := map[schema.DelivererKind]DelivererKind{}
	for _, kind := range r.kinds.Deliverers {
		if kind.FeedHelp == "" {
			kinds[kind.Name] = kind
		}
	}
	d.Kind = document.Choice(n.Need("kind", "fact"), problem.Names(kinds)...)
	if kind, ok := kinds[d.Kind]; ok {
		n.HasOnly(slices.Concat(delivererKeys, keyNames(kind.Keys))...)
		kind.Read(scope, n, &d)
	}
	return d
}

// DelivererKind declares the feed file keys of one kind of deliverer.
type DelivererKind struct {
	Name  schema.DelivererKind
	Keys  []Key  // in addition to the keys that every deliverer has
	Rules string // more JSON Schema for the whole mapping, or empty
	// FeedHelp is set for a kind that is a key of the feed itself, and not an entry of deliver. It describes that key.
	// Such a deliverer takes every message, has none of the common keys, and is named by its key "table".
	FeedHelp string
	// Read fills in the deliverer from its mapping, whose common keys have been read.
	// It is called twice for each deliverer, so it must change nothing else.
	Read func(scope *Scope, n *document.Node, d *schema.Deliverer)
}

// Linker is a Spec that depends on other deliverers of its feed.
type Linker interface {
	// Link runs once all feeds have been read, and their dimensions linked. n is the deliverer's mapping.
	Link(feed *schema.Feed, n *document.Node, d *schema.Deliverer)
}

// CheckColumnName checks the key of n as the name of a column that a kind adds to its table, such as a "measure".
// The limit on its length leaves room for a prefix.
func CheckColumnName(n *document.Node, what string) { checkColumnName(n, what, maxTableNameBytes) }

// CheckName checks that the key of n can be used within the name of a database object.
func CheckName(n *document.Node, what string, maxBytes int) { checkName(n, what, maxBytes, nil) }

// AddView checks the name of a view that a deliverer creates, and lists it. Mistakes are reported at n.
func AddView(n *document.Node, d *schema.Deliverer, name string) {
	checkTableName(n.Derive(name, ""), "view")
	d.Views = append(d.Views, name)
}
