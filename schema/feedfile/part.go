package feedfile

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/document"
	"github.com/bucketgate/bucketgate/schema/expr"
	"github.com/bucketgate/bucketgate/schema/value"
)

// partReader reads a feed's repeated parts, and decides which rows can have which values.
type partReader struct {
	feed *schema.Feed
	// single has the levels that must not repeat; see lift.
	single map[int]bool
}

// rows reads the repeated parts: a mapping of names to paths, or one path, whose part is then named line.
func (r *partReader) rows(n *document.Node, format Format) {
	if n == nil || format == nil {
		return
	}
	nested, ok := format.(NestedFormat)
	if !ok {
		n.Report(fmt.Sprintf("a %s record has no repeated part", r.feed.Format.Name), "remove rows")
		return
	}
	if n.Shape != document.Mapping {
		r.addPart(nested, n, schema.GrainLine)
		return
	}
	for _, entry := range n.Entries("line: lines") {
		checkName(entry, "part", maxTableNameBytes, nil)
		if entry.Key == string(schema.GrainMessage) {
			entry.Report("message is the grain of a whole message, and cannot name a part", "rename the part")
			continue
		}
		r.addPart(nested, entry, schema.Grain(entry.Key))
	}
}

func (r *partReader) addPart(format NestedFormat, n *document.Node, name schema.Grain) {
	f, path := r.feed, n.Path()
	if len(path) == 0 {
		return
	}
	format.CheckRows(n, path)
	if len(f.Levels) == 0 {
		f.Levels = []schema.Level{{}}
	}
	level := f.Levels.At(path)
	for len(f.Levels[level].Path) < len(path) {
		f.Levels = append(f.Levels, schema.Level{Path: path[:len(f.Levels[level].Path)+1], Parent: level})
		level = len(f.Levels) - 1
	}
	if other := f.Levels[level].Part; other != "" {
		n.Report(fmt.Sprintf("the parts %s and %s have the same path", other, name), "keep one of the two")
		return
	}
	f.Levels[level].Part = name
}

func (r *partReader) partNames() (names []string) {
	for _, part := range r.feed.Levels.Parts() {
		names = append(names, string(part.Part))
	}
	return names
}

// grain reads a deliverer's grain. The default is the feed's only part, or else the one named line.
func (r *partReader) grain(deliverer *document.Node) schema.Grain {
	parts := r.partNames()
	if len(parts) == 0 {
		parts = []string{string(schema.GrainLine)}
	}
	n := deliverer.Get("grain")
	switch {
	case n != nil:
	case len(parts) == 1:
		return schema.Grain(parts[0])
	case slices.Contains(parts, string(schema.GrainLine)):
		return schema.GrainLine
	default:
		deliverer.Need("grain", parts[0])
	}
	return schema.Grain(document.Choice(n, append(parts, string(schema.GrainMessage))...))
}

// owner names the innermost part that a level is within, or the message.
func (r *partReader) owner(level int) schema.Grain {
	for ; level > 0; level = r.feed.Levels[level].Parent {
		if part := r.feed.Levels[level].Part; part != "" {
			return part
		}
	}
	return schema.GrainMessage
}

// lift makes the values of a level available in the rows of another, and reports whether that is possible.
//
// A row always has the values of its enclosing levels. It can also have those of a level that is only on the path to a
// part, such as payment in payment.tenders. That level must then not repeat, and its values count as its parent's.
func (r *partReader) lift(level, to int) bool {
	if !r.feed.Levels.Within(to, r.feed.Levels.OfGrain(r.owner(level))) {
		return false
	}
	for ; !r.feed.Levels.Within(to, level); level = r.feed.Levels[level].Parent {
		r.single[level] = true
	}
	return true
}

// levelOfInputs returns the outermost level whose rows have all of the input columns.
func (r *partReader) levelOfInputs(f *schema.Feed, n *document.Node, inputs []int) int {
	var deepest schema.Column
	for _, input := range inputs {
		switch c := f.Columns[input]; {
		case f.Levels.Within(c.Level, deepest.Level):
			deepest = c
		case r.lift(c.Level, deepest.Level):
		case r.lift(deepest.Level, c.Level):
			deepest = c
		default:
			n.Report(fmt.Sprintf("%s reads %q of each %s and %q of each %s, but no row has both",
				n.Key, deepest.Name, r.owner(deepest.Level), c.Name, r.owner(c.Level)),
				"read one part, and the columns around it")
		}
	}
	return deepest.Level
}

// checks reads the conditions that every message must meet.
func (r *partReader) checks(n *document.Node) {
	f := r.feed
	scope := exprScope(f)
	scope.Parts = r.partNames()
	for _, entry := range n.Entries("paid_in_full: sum(paid) == total") {
		checkName(entry, "check", maxColumnNameBytes, nil)
		condition := compile(entry, "check "+entry.Key, scope, value.Type{Kind: value.Bool})
		if condition == nil {
			continue
		}
		check := schema.Check{Name: entry.Key, Expr: condition, Level: r.levelOfInputs(f, entry, condition.Inputs())}
		for _, total := range condition.Totals() {
			// A total is computed within one row, and only parts have rows.
			part := f.Levels.OfGrain(r.owner(check.Level))
			r.lift(check.Level, part)
			check.Level, check.Totals = part, append(check.Totals, r.totalLevel(entry, total, part))
		}
		f.Checks = append(f.Checks, check)
	}
}

// totalLevel returns the part that a count or a sum ranges over, which must be nested in the level of its check.
func (r *partReader) totalLevel(n *document.Node, total expr.Total, outer int) int {
	f := r.feed
	level := f.Levels.OfGrain(schema.Grain(total.Part))
	if total.Part == "" {
		level = r.levelOfInputs(f, n, total.Inputs)
	}
	switch {
	case f.Levels[level].Part == "":
		n.Report(fmt.Sprintf("check %s: sum needs a column of a part", n.Key), "name the list that has the column in rows")
	case level == outer || !f.Levels.Within(level, outer):
		n.Report(fmt.Sprintf("check %s is tested for each %s, which has no %s within it",
			n.Key, r.owner(outer), r.owner(level)),
			"compare a count or a sum with columns around its part")
	}
	return level
}

// settleLevels moves the values of levels that do not repeat to their parents. It then adds the columns that identify a
// row's part and element.
func (r *partReader) settleLevels() {
	f := r.feed
	settle := func(level *int) {
		for r.single[*level] {
			*level = f.Levels[*level].Parent
		}
	}
	for i := range f.Columns {
		settle(&f.Columns[i].Level)
	}
	for i := range f.Checks {
		settle(&f.Checks[i].Level)
	}
	addElementColumns(f)
	if len(f.Levels.Parts()) > 1 {
		f.PartColumn = len(f.Columns)
		f.Columns = append(f.Columns, schema.Column{
			Name: schema.PartColumnName, Type: value.Type{Kind: value.Text, Length: maxTableNameBytes},
			From: schema.Path{string(schema.MetaPart)}, Meta: schema.MetaPart,
		})
	}
}

// addElementColumns adds a column that numbers a level's elements, if the level has a numeric column and a nested
// level. An aggregate can then count an order's total once, although each of its lines repeats it. This does not depend
// on the deliverers, so an aggregate that is added later finds the column in staged buckets. Levels of the same depth
// share a column.
func addElementColumns(f *schema.Feed) {
	for _, nested := range f.Levels {
		level, path := nested.Parent, f.Levels[nested.Parent].Path
		name := "bg_element_" + strconv.Itoa(len(path))
		summable := func(c schema.Column) bool {
			return c.Level == level && (c.Type.IsExact() || c.Type.Kind == value.Float)
		}
		if level > 0 && f.ColumnIndex(name) < 0 && slices.ContainsFunc(f.Columns, summable) {
			f.Columns = append(f.Columns, schema.Column{
				Name: name, Type: value.Type{Kind: value.Int}, From: path, Meta: schema.MetaElement, Level: level,
			})
		}
	}
}
