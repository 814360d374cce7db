package format

import "github.com/bucketgate/bucketgate/schema"

// Field is a place in a message that some path leads to or through.
type Field struct {
	Path     schema.Path
	Columns  []int  // that take its value
	blamed   int    // a column at or below it, or -1
	Level    int    // above 0 on the rows path
	ToLines  *Field // the child on the rows path, if there is one
	Children map[string]*Field
	SeenIn   uint64 // the last object or element that had it
	Index    int    // from 0 at the root, so that a scanner can keep state for each field in a slice
}

// NewFieldTree returns the root of the fields that a feed's paths name, and how many there are.
func NewFieldTree(feed *schema.Feed) (root *Field, count int) {
	root = &Field{blamed: -1}
	for depth, parent := 1, root; depth <= len(feed.Rows); depth, parent = depth+1, parent.ToLines {
		parent.ToLines = root.descend(feed.Rows[:depth], -1)
		parent.ToLines.Level = depth
	}
	for i, c := range feed.Columns {
		if c.InBody() {
			f := root.descend(c.From, i)
			f.Columns = append(f.Columns, i)
		}
	}
	return root, root.number(0)
}

// number gives the field and those below it their indexes, and returns the next one.
func (f *Field) number(next int) int {
	f.Index = next
	next++
	for _, child := range f.Children {
		next = child.number(next)
	}
	return next
}

// descend returns the field at path, and makes what is missing on the way.
func (f *Field) descend(path schema.Path, column int) *Field {
	for i, name := range path {
		if f.Children == nil {
			f.Children = map[string]*Field{}
		}
		if f.Children[name] == nil {
			f.Children[name] = &Field{Path: path[:i+1], blamed: column}
		}
		f = f.Children[name]
	}
	return f
}

// Reject blames the nearest column.
func (f *Field) Reject(rows *Builder, err error) error {
	switch {
	case len(f.Columns) > 0:
		return rows.Reject(f.Columns[0], err)
	case f.blamed >= 0:
		return rows.Reject(f.blamed, err)
	}
	return err
}
