package feedfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/document"
	"github.com/bucketgate/bucketgate/schema/problem"
)

// Scope is the columns that a part of a feed file may name: a deliverer, say, may name those of its grain and record.
type Scope struct {
	Feed *schema.Feed // as far as it has been read

	grain    schema.Grain
	record   string // whose columns may be named beside the common ones
	envelope *int   // see reader; naming a column at the grain of a message may widen it
}

// messageScope has the columns that every message has one value of.
func (r *reader) messageScope() *Scope {
	return &Scope{Feed: r.feed, grain: schema.GrainMessage, envelope: &r.envelope}
}

// ColumnIndex finds the column that n names, or returns -1.
func (s *Scope) ColumnIndex(n *document.Node) int {
	name, ok := n.Text()
	if !ok || len(s.Feed.Columns) == 0 {
		return -1
	}
	i := s.Feed.ColumnIndex(name)
	if i < 0 {
		n.Report(fmt.Sprintf("%s names %q, which is not a column", n.Key, name),
			problem.Suggest(name, schema.ColumnNames(s.Feed.Columns)))
		return -1
	}
	s.checkRecordHas(n, i)
	switch depth := s.Feed.Depth(s.Feed.Columns[i]); {
	case s.grain != schema.GrainMessage || depth == 0:
	case depth < len(s.Feed.Rows):
		*s.envelope = max(*s.envelope, depth)
	default:
		n.Report(fmt.Sprintf("%s needs one value for each message, but %q has one for each line", n.Key, name),
			fmt.Sprintf("use a column outside %q", s.Feed.Rows))
	}
	return i
}

// Columns finds the columns that items name, and claims their names in the table they go to.
func (s *Scope) Columns(items []*document.Node, table Names) []schema.Column {
	var columns []schema.Column
	for _, item := range items {
		if i := s.ColumnIndex(item); i >= 0 {
			table.Claim(item, item.Raw, "an entry of "+item.Key)
			columns = append(columns, s.Feed.Columns[i])
		}
	}
	return columns
}

// ColumnsOrAll reads a deliverer's list of columns. Without one it takes all that its rows have.
func (s *Scope) ColumnsOrAll(n *document.Node) []schema.Column {
	if n != nil {
		return s.Columns(n.FilledList(), Names{})
	}
	record := slices.IndexFunc(s.Feed.Records, func(r schema.Record) bool { return r.Name == s.record })
	var columns []schema.Column
	for i, c := range s.Feed.Columns {
		ofRecord := record < 0 || c.IsLoadTime() || i < len(s.Feed.Records[record].Layout.Columns) && s.Feed.Records[record].Layout.Columns[i].HasSource()
		if ofRecord && !c.IsInternal() && (s.grain == schema.GrainLine || !c.PerLine) {
			columns = append(columns, c)
		}
	}
	return columns
}

// checkRecordHas reports a column that some of the rows in question lack.
func (s *Scope) checkRecordHas(n *document.Node, column int) {
	var having []string
	for _, r := range s.Feed.Records {
		if column < len(r.Layout.Columns) && r.Layout.Columns[column].HasSource() {
			having = append(having, r.Name)
		}
	}
	if len(having) > 0 && len(having) < len(s.Feed.Records) && !slices.Contains(having, s.record) {
		n.Report(fmt.Sprintf("%s names %q, which is a column only of %s", n.Key, n.Raw, strings.Join(having, ", ")),
			"use a column that every record has, or give the deliverer record: "+having[0])
	}
}
