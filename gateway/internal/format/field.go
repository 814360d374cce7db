package format

import "github.com/bucketgate/bucketgate/schema"

// field is a place in a message that some path leads to or through.
type field struct {
	path     schema.Path
	columns  []int  // that take its value
	blamed   int    // a column at or below it, or -1
	level    int    // above 0 on the rows path
	toLines  *field // the child on the rows path, if there is one
	children map[string]*field
	seenIn   uint64  // the last object or element that held it
	guesses  []guess // the keys of the last JSON objects here, in their order
}

func newFieldTree(feed *schema.Feed) *field {
	root := &field{blamed: -1}
	for depth, parent := 1, root; depth <= len(feed.Rows); depth, parent = depth+1, parent.toLines {
		parent.toLines = root.descend(feed.Rows[:depth], -1)
		parent.toLines.level = depth
	}
	for i, c := range feed.Columns {
		if c.InBody() {
			f := root.descend(c.From, i)
			f.columns = append(f.columns, i)
		}
	}
	return root
}

// descend returns the field at path, and makes what is missing on the way.
func (f *field) descend(path schema.Path, column int) *field {
	for i, name := range path {
		if f.children == nil {
			f.children = map[string]*field{}
		}
		if f.children[name] == nil {
			f.children[name] = &field{path: path[:i+1], blamed: column}
		}
		f = f.children[name]
	}
	return f
}

// reject blames the nearest column.
func (f *field) reject(rows *builder, err error) error {
	switch {
	case len(f.columns) > 0:
		return rows.reject(f.columns[0], err)
	case f.blamed >= 0:
		return rows.reject(f.blamed, err)
	}
	return err
}
