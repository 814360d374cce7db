package schema

import "slices"

// ComesFromBody reports whether a column's value depends only on a message's body, and so not on how it was sent.
func (f *Feed) ComesFromBody(column int) bool {
	c := &f.Columns[column]
	if c.Expr == nil {
		return c.InBody()
	}
	return !slices.ContainsFunc(c.Expr.inputs, func(input int) bool { return !f.ComesFromBody(input) })
}

// ReadsAlike reports whether a column gets the same values as one of another version of the feed, whatever their
// names and widths.
func (f *Feed) ReadsAlike(column int, version *Feed, versionColumn int) bool {
	a, b := &f.Columns[column], &version.Columns[versionColumn]
	if !slices.Equal(a.From, b.From) || a.Meta != b.Meta || a.Span != b.Span || a.Format != b.Format || a.PerLine != b.PerLine {
		return false
	}
	if a.round != b.round || a.round != "" && a.Type.Scale != b.Type.Scale {
		return false
	}
	if a.Expr == nil || b.Expr == nil {
		return a.Expr == b.Expr
	}
	return a.Expr.source == b.Expr.source &&
		slices.EqualFunc(a.Expr.inputs, b.Expr.inputs, func(own, other int) bool { return f.ReadsAlike(own, version, other) })
}
