package schema

import (
	"fmt"
	"slices"
	"strings"
)

var dimensionKeys = []string{"key", "attributes", "history"}

// changeColumns gives a feed of captured changes the time and the number of each, if a dimension will need them.
func (p *parser) changeColumns(deliver *node) {
	isDimension := func(n *node) bool { return n.get("kind") != nil && n.get("kind").text == string(KindDimension) }
	if deliver == nil || p.operationColumn() == "" || !slices.ContainsFunc(deliver.children, isDimension) {
		return
	}
	p.feed.Columns = append(p.feed.Columns,
		Column{Name: ChangedAtColumn, Type: Type{Kind: Timestamp}, Meta: MetaArrivedAt, From: Path{string(MetaArrivedAt)}},
		Column{Name: ChangeNoColumn, Type: Type{Kind: BigInt}, Meta: MetaChangeNo, From: Path{string(MetaChangeNo)}})
}

func (p *parser) operationColumn() string {
	for _, c := range p.feed.Columns {
		if c.Meta == MetaOperation {
			return c.Name
		}
	}
	return ""
}

// dimensionDeliverer reads the kind dimension. Only it acts on deletes: a row deleted from a table of facts
// says nothing of the members that it names.
func (p *parser) dimensionDeliverer(n *node, d *Deliverer) {
	dim := p.dimension(n, d.Grain, p.operationColumn())
	if dim.History && !dim.Describes() {
		p.report(n.get("history").line, fmt.Sprintf("%q has no attributes to keep a history of", dim.Name), "add attributes, or remove history")
	}
	d.Dimension = &dim
}

// factDimensions reads a fact's dimensions, and claims the columns that they give its table.
func (p *parser) factDimensions(n *node, grain Grain, table nameSet) (dimensions []Dimension) {
	for _, entry := range p.entries(n, "dim_store: {key: [store]}") {
		p.tableName(entry, "dimension")
		if !p.mapping(entry, slices.Concat(dimensionKeys, []string{"copy"})...) {
			continue
		}
		dim := p.dimension(entry, grain, "")
		p.claim(table, entry.line, dim.Surrogate, "the surrogate key of "+dim.Name)
		dim.Copy = p.copiedAttributes(entry.get("copy"), &dim, table)
		dimensions = append(dimensions, dim)
	}
	return dimensions
}

func (p *parser) dimension(n *node, grain Grain, operation string) Dimension {
	d := Dimension{Name: n.key, Surrogate: strings.TrimPrefix(n.key, "dim_") + "_key", History: p.flag(n.get("history")), Operation: operation}
	if strings.HasPrefix(n.key, "dim_") {
		p.columnName(&node{key: d.Surrogate, line: n.line}, "surrogate key", maxColumnNameBytes)
	}
	table := nameSet{}
	p.claim(table, n.line, d.Surrogate, "the surrogate key of "+d.Name)
	if d.History {
		p.claim(table, n.line, ValidFromColumn, "the start of a version")
		p.claim(table, n.line, ValidToColumn, "the end of a version")
	}
	if operation != "" {
		p.claim(table, n.line, DeletedAtColumn, "the time of a member's delete")
	}
	d.Key = p.targetColumns(p.filledList(p.need(n, "key", "[store]")), grain, table)
	d.Attributes = p.targetColumns(p.list(n.get("attributes")), grain, table)
	return d
}

// copiedAttributes reads a list of names, whose types linkDimensions finds, or a mapping of names to types.
func (p *parser) copiedAttributes(n *node, dim *Dimension, table nameSet) (copied []Column) {
	add := func(c Column, line int) {
		p.columnName(&node{key: c.Name, line: line}, "attribute", maxColumnNameBytes)
		p.claim(table, line, c.Name, "a copy from "+dim.Name)
		if slices.ContainsFunc(dim.Key, func(key Column) bool { return sameName(key.Name, c.Name) }) {
			p.report(line, fmt.Sprintf("copy names %q, which is in the key of %q", c.Name, dim.Name), "list it in the fact's columns")
			return
		}
		copied = append(copied, c)
	}
	if n != nil && n.shape == shapeMapping {
		for _, entry := range p.entries(n, "town: text(40)") {
			add(Column{Name: entry.key, Type: p.columnType(entry)}, entry.line)
		}
		return copied
	}
	for _, item := range p.list(n) {
		if name, ok := p.text(item); ok {
			add(Column{Name: name}, item.line)
		}
	}
	return copied
}

// checkMastersFirst finds facts that would wait for a dimension that waits for them.
func (p *parser) checkMastersFirst() {
	for _, fact := range p.feed.Deliverers {
		for _, master := range p.feed.Deliverers {
			if fact.Joins(&master) && fact.Priority < master.Priority {
				p.report(p.feed.place("deliver", master.Name, "priority").line,
					fmt.Sprintf("%q would be filled after %q, which joins it", master.Name, fact.Name),
					fmt.Sprintf("give it priority %d or lower", fact.Priority))
			}
		}
	}
}
