package schema

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	defaultCompleteAfter = 5 * time.Minute
	defaultHashMax       = 64
	maxHashPartitions    = 1024
	maxIndexColumns      = 32
)

// factKeys are the keys of a fact, beside those of every deliverer.
var factKeys = []string{"partition", "columns", "dimensions", "indexes", "index_when", "complete_after", "keep", "backup"}

func (p *parser) fact(n *node, d *Deliverer) {
	d.Fact = &Fact{}
	table, items := nameSet{}, p.list(n.get("columns"))
	if p.feed.EventTime >= 0 {
		eventTime := p.feed.Columns[p.feed.EventTime].Name
		p.claim(table, n.line, eventTime, "the event time")
		items = slices.DeleteFunc(slices.Clone(items), func(item *node) bool { return item.text == eventTime })
	}
	d.Fact.Columns = p.targetColumns(items, d.Grain, table)
	if n.get("columns") == nil && n.get("dimensions") == nil {
		d.Fact.Columns = p.withoutEventTime(p.chosenColumns(nil, d))
	}
	d.Fact.Dimensions = p.factDimensions(n.get("dimensions"), d.Grain, table)
	p.factStorage(n, d.Fact)
}

// factStorage reads the storage keys of a fact whose columns are known.
func (p *parser) factStorage(n *node, fact *Fact) {
	s, columns := &fact.FactStorage, p.factColumns(fact)
	partition := n.get("partition")
	if partition != nil && partition.shape == shapeMapping {
		s.Hash = p.hashPartitions(partition, columns)
	} else {
		s.Partition = choice(p, partition, Day, Hour)
	}
	s.Indexes = p.indexes(n.get("indexes"), append(columns, "bucket_id"))
	s.IndexWhenComplete = choice(p, n.get("index_when"), "always", "complete") == "complete"
	if s.IndexWhenComplete && n.get("indexes") == nil {
		p.report(n.get("index_when").line, "index_when has no indexes to build", "add some, such as indexes: [[txn_id]]")
	}
	s.Keep, s.CompleteAfter = p.age(n.get("keep")), cmp.Or(p.age(n.get("complete_after")), defaultCompleteAfter)
	if backup := n.get("backup"); p.mapping(backup, "every", "cron") {
		if s.Backup = p.schedule(backup); len(backup.children) == 0 {
			p.report(backup.line, "backup has no schedule", "write backup: {every: 1h}, or give it a cron")
		}
	}
	if partition != nil && s.Hash == nil {
		return
	}
	for _, key := range []string{"index_when", "complete_after", "keep", "backup"} {
		if entry := n.get(key); entry != nil && entry.text != "always" {
			p.report(entry.line, key+" is for a fact that is cut by time", "remove it, or write partition: day")
		}
	}
}

// factColumns names the columns of a fact's table, but for its bucket's id.
func (p *parser) factColumns(fact *Fact) (names []string) {
	if p.feed.EventTime >= 0 {
		names = append(names, p.feed.Columns[p.feed.EventTime].Name)
	}
	for _, c := range fact.Columns {
		names = append(names, c.Name)
	}
	for _, d := range fact.Dimensions {
		names = append(names, d.Surrogate)
		for _, c := range d.Copy {
			names = append(names, c.Name)
		}
	}
	return names
}

func (p *parser) factColumn(n *node, columns []string) string {
	name, ok := p.text(n)
	if ok && !slices.Contains(columns, name) {
		remedy := "add it to the fact's columns, or name one of " + strings.Join(columns, ", ")
		if _, near := Nearest(name, columns); near {
			remedy = suggest(name, columns)
		}
		p.report(n.line, fmt.Sprintf("%q is not a column of the fact", name), remedy)
	}
	return name
}

func (p *parser) hashPartitions(n *node, columns []string) *HashPartitions {
	p.mapping(n, "hash", "count", "grow_above", "max")
	h := &HashPartitions{
		Column:    p.factColumn(p.need(n, "hash", "terminal"), columns),
		Count:     p.number(p.need(n, "count", "4"), 1, maxHashPartitions),
		GrowAbove: p.age(n.get("grow_above")),
	}
	limit := n.get("max")
	switch h.Max = p.number(limit, 1, maxHashPartitions); {
	case n.get("grow_above") == nil:
		if h.Max = h.Count; limit != nil {
			p.report(limit.line, "max has no effect without grow_above", "remove it, or add grow_above: 2s")
		}
	case limit == nil:
		h.Max = min(max(defaultHashMax, 2*h.Count), maxHashPartitions)
	case h.Max > 0 && h.Max < h.Count:
		p.report(limit.line, fmt.Sprintf("max is below the count of %d", h.Count), fmt.Sprintf("partitions double, so write %d or more", 2*h.Count))
	}
	return h
}

func (p *parser) indexes(n *node, columns []string) (indexes [][]string) {
	for _, item := range p.filledList(n) {
		var index []string
		for _, entry := range p.filledList(item) {
			name := p.factColumn(entry, columns)
			if slices.Contains(index, name) {
				p.report(entry.line, fmt.Sprintf("an index has %q twice", name), "remove one")
			}
			index = append(index, name)
		}
		if len(index) > maxIndexColumns {
			p.report(item.line, fmt.Sprintf("an index has %d columns", len(index)), fmt.Sprintf("give it %d at most", maxIndexColumns))
		}
		if len(index) > 0 && slices.ContainsFunc(indexes, func(other []string) bool { return slices.Equal(other, index) }) {
			p.report(item.line, fmt.Sprintf("the index on %s is given twice", strings.Join(index, ", ")), "remove one")
		}
		indexes = append(indexes, index)
	}
	return indexes
}
