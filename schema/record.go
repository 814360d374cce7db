package schema

import "slices"

// Record is one type of message in a feed that has several.
type Record struct {
	Name string // what the feed's RecordType column has
	// Layout says how to read such a message. It has the feed's columns in their places, and those that the
	// record lacks have no source.
	Layout *Feed
}

// TypeLayout is a layout that reads no more of a message than its record type.
func (f *Feed) TypeLayout() *Feed { return f.PartialLayout(f.RecordType) }

// PartialLayout is a layout that reads no more of a message than some columns need, and filters nothing.
func (f *Feed) PartialLayout(columns ...int) *Feed {
	needed := make([]bool, len(f.Columns))
	for _, column := range columns {
		needed[column] = true
	}
	layout := f.CloneLayout()
	layout.Computed, layout.Filter, layout.Partial = nil, nil, true
	for _, i := range slices.Backward(f.Computed) {
		if needed[i] {
			layout.Computed = slices.Insert(layout.Computed, 0, i)
			for _, input := range f.Columns[i].Expr.Inputs() {
				needed[input] = true
			}
		}
	}
	for i, c := range f.Columns {
		if !needed[i] {
			layout.Columns[i] = c.WithoutSource()
		}
	}
	return layout
}

// CloneLayout copies the part of a feed that says how to read a message.
func (f *Feed) CloneLayout() *Feed {
	layout := *f
	layout.Columns, layout.Computed = slices.Clone(f.Columns), slices.Clone(f.Computed)
	layout.Records, layout.Deliverers = nil, nil
	return &layout
}
