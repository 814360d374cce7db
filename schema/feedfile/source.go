package feedfile

import (
	"strings"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/document"
	"github.com/bucketgate/bucketgate/schema/problem"
)

// SourceKind declares the feed file keys of one kind of source.
type SourceKind struct {
	Name string // the kind's key under source
	Help string // a sentence for editors
	Keys []Key
	// Meta lists the metadata that its messages have, besides $subject and $arrived_at. Messages is what an error about
	// metadata calls them.
	Meta     []schema.Meta
	Messages string
	// Read reads the source's mapping, in which unknown keys have been reported.
	Read func(n *document.Node) schema.Source
	// Check, if set, reports other keys of the file that do not go with the source.
	Check func(root *document.Node, f *schema.Feed)
}

func (r *reader) source(n *document.Node) {
	kinds := map[string]SourceKind{}
	for _, kind := range r.kinds.Sources {
		kinds[kind.Name] = kind
	}
	names := problem.Names(kinds)
	if !n.HasOnly(names...) {
		return
	}
	if len(n.Children) != 1 {
		n.Report("a feed has exactly one source", "give one of: "+strings.Join(names, ", "))
	}
	for _, entry := range n.Children {
		kind, ok := kinds[entry.Key]
		if !ok || !entry.HasOnly(keyNames(kind.Keys)...) {
			continue
		}
		r.feed.Source, r.sourceMeta = kind.Read(entry), kind.Meta
		if kind.Check != nil {
			kind.Check(r.root, r.feed)
		}
	}
}
