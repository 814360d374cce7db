package sink

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// view is the rows of several tables that have the same columns.
type view struct {
	name   string
	tables []string
}

func viewsOf(d dialect.Dialect, feed *schema.Feed) (views []view) {
	for _, deliverer := range feed.Deliverers {
		if viewed, ok := newTarget(d, feed, &deliverer).(interface{ views() []view }); ok {
			views = append(views, viewed.views()...)
		}
	}
	return views
}

// viewsToRead lists the views of feeds for Grants: verify counts them.
func viewsToRead(d dialect.Dialect, feeds []*schema.Feed) (tables []dialect.Table) {
	for _, feed := range feeds {
		for _, v := range viewsOf(d, feed) {
			tables = append(tables, dialect.Table{Name: v.name, View: true})
		}
	}
	return tables
}

// addViews follows the statements for a feed's tables, which start at an index, and makes its views fit them.
func (m *migration) addViews(ctx context.Context, feed *schema.Feed, start int) (err error) {
	for _, v := range viewsOf(m.dialect, feed) {
		var shown []string
		var before []dialect.Column
		if m.catalog != nil {
			if shown, err = columnNames(ctx, *m.catalog, v.name); err != nil {
				return err
			}
			if before, err = recordedColumns(ctx, *m.catalog, v.tables[0]); err != nil {
				return err
			}
		}
		columns := m.layouts[v.tables[0]]
		retypes := slices.ContainsFunc(before, func(c dialect.Column) bool {
			return slices.ContainsFunc(columns, func(now dialect.Column) bool { return now.Name == c.Name && now.Type != c.Type })
		})
		switch {
		case len(shown) == 0:
		case len(before) == 0:
			m.refuse(feed, "a table or view named %s exists, and Bucketgate did not make it; choose another name, or rename that one", v.name)
		case len(columns) == len(before) && !retypes:
			continue
		default:
			m.statements = slices.Insert(m.statements, start, m.dialect.ReleaseView(v.name, retypes)...)
		}
		m.statements = append(m.statements, m.dialect.CreateView(v.name, v.query(m.dialect, inOrderOf(shown, namesOf(columns)))))
	}
	return nil
}

func (v view) query(d dialect.Dialect, columns []string) string {
	parts := make([]string, len(v.tables))
	for i, table := range v.tables {
		parts[i] = "SELECT " + dialect.List(columns, d.Quote) + " FROM " + d.Table(table)
	}
	return strings.Join(parts, "\n  UNION ALL ")
}

// inOrderOf keeps the columns that a view shows in their places, and puts the new ones last.
func inOrderOf(shown, columns []string) []string {
	place := func(column string) int {
		if i := slices.IndexFunc(shown, func(name string) bool { return name == column || name == strings.ToUpper(column) }); i >= 0 {
			return i
		}
		return len(shown)
	}
	slices.SortStableFunc(columns, func(a, b string) int { return cmp.Compare(place(a), place(b)) })
	return columns
}
