package schema

import (
	"fmt"
	"slices"
)

// dimensionUse is a place where a feed fills or joins a dimension.
type dimensionUse struct {
	*Dimension
	feed *Feed
	node *node
}

func (u dimensionUse) at() place { return place{u.feed.File, u.node.line} }

func (f *Feed) dimensionUses(d *Deliverer) (uses []dimensionUse) {
	if d.Dimension != nil {
		return []dimensionUse{{d.Dimension, f, f.document.get("deliver", d.Name)}}
	}
	if d.Fact != nil {
		for i, dim := range d.Fact.Dimensions {
			uses = append(uses, dimensionUse{&d.Fact.Dimensions[i], f, f.document.get("deliver", d.Name, "dimensions", dim.Name)})
		}
	}
	return uses
}

// conflict says why two uses cannot be of one table.
func (u dimensionUse) conflict(earlier dimensionUse) (text, remedy string) {
	differ := func(what string, here, there []string) bool {
		text = fmt.Sprintf("%q has the %s %q here, but %q at %s", u.Name, what, here, there, earlier.at())
		return len(here) > 0 && len(there) > 0 && !slices.Equal(here, there)
	}
	if differ("key", declarations(u.Key), declarations(earlier.Key)) {
		return text, "give both the same names and types, or use two dimensions"
	}
	if differ("attributes", slices.Sorted(slices.Values(declarations(u.Attributes))), slices.Sorted(slices.Values(declarations(earlier.Attributes)))) {
		return text, "give both the same names and types, or leave them out of one"
	}
	for _, pair := range [][2]dimensionUse{{u, earlier}, {earlier, u}} {
		switch a, b := pair[0], pair[1]; {
		case a.History && !b.History && b.Describes():
			return fmt.Sprintf("%q keeps history at %s, but not at %s", u.Name, a.at(), b.at()), "give both history: true, or neither"
		case a.Operation != "" && b.Describes() && (b.Operation == "" || len(a.Attributes) == 0 && len(b.Attributes) > 0):
			return fmt.Sprintf("%q follows a captured table at %s, so it cannot get other attributes at %s", u.Name, a.at(), b.at()),
				"leave those attributes out, or use two dimensions"
		}
	}
	return "", ""
}

func declarations(columns []Column) []string {
	list := make([]string, len(columns))
	for i, c := range columns {
		list[i] = c.Name + " " + c.Type.String()
	}
	return list
}

// linkDimensions tells each use of a dimension what the others declare: that it keeps history, and the types of the
// attributes to copy. What comes from another feed is written into the definition, which must stand alone.
func linkDimensions(feeds []*Feed) (problems Problems) {
	var all []dimensionUse
	for _, f := range feeds {
		for i := range f.Deliverers {
			all = append(all, f.dimensionUses(&f.Deliverers[i])...)
		}
	}
	for _, u := range all {
		var own, foreign []dimensionUse
		for _, other := range all {
			if other.Name == u.Name && other.feed == u.feed {
				own = append(own, other)
			} else if other.Name == u.Name {
				foreign = append(foreign, other)
			}
		}
		u.adoptHistory(own, foreign)
		problems = append(problems, u.typeCopies(own, foreign)...)
	}
	return problems
}

// linkAlone is linkDimensions for a feed that is read without others.
func (p *parser) linkAlone(*node) {
	p.problems = append(p.problems, linkDimensions([]*Feed{p.feed})...)
}

func (u dimensionUse) adoptHistory(own, foreign []dimensionUse) {
	keepsHistory := func(other dimensionUse) bool { return other.History }
	switch {
	case u.Describes():
	case slices.ContainsFunc(own, keepsHistory):
		u.History = true
	case slices.ContainsFunc(foreign, keepsHistory):
		u.History = true
		u.declare(&node{shape: shapeScalar, key: "history", text: "true"})
	}
}

func (u dimensionUse) typeCopies(own, foreign []dimensionUse) (problems Problems) {
	if len(u.Copy) == 0 {
		return nil
	}
	at, uses := place{u.feed.File, u.node.get("copy").line}, slices.Concat(own, foreign)
	i := slices.IndexFunc(uses, func(other dimensionUse) bool { return len(other.Attributes) > 0 })
	if i < 0 {
		if c := u.Copy[0]; !c.Type.known() {
			problems.add(at, fmt.Sprintf("copy needs the type of %q, and no feed here gives %q attributes", c.Name, u.Name),
				fmt.Sprintf("put the feed that does in the same folder, or write copy: {%s: TYPE}", c.Name))
		}
		return problems
	}
	master, typed := uses[i], &node{shape: shapeMapping, key: "copy"}
	for i, c := range u.Copy {
		j := slices.IndexFunc(master.Attributes, func(a Column) bool { return a.Name == c.Name })
		switch {
		case j < 0:
			problems.add(at, fmt.Sprintf("copy names %q, which is not an attribute of %q", c.Name, u.Name), suggest(c.Name, columnNames(master.Attributes)))
		case c.Type.known() && c.Type != master.Attributes[j].Type:
			problems.add(at, fmt.Sprintf("%q is %s here, but %s at %s", c.Name, c.Type, master.Attributes[j].Type, master.at()), "give both one type")
		default:
			u.Copy[i].Type = master.Attributes[j].Type
			typed.children = append(typed.children, &node{shape: shapeScalar, key: c.Name, text: u.Copy[i].Type.String()})
		}
	}
	if master.feed != u.feed {
		u.declare(typed)
	}
	return problems
}

// declare sets a key as if the feed's file had.
func (u dimensionUse) declare(key *node) {
	key.line = u.node.line
	if written := u.node.get(key.key); written != nil {
		*written = *key
		return
	}
	u.node.children = append(u.node.children, key)
}
