// Package kinds is the one list of the kinds of deliverer. It gives each deliverer its target, and each feed its
// tables.
package kinds

import (
	"slices"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/target"
	"github.com/bucketgate/bucketgate/sink/target/aggregate"
	"github.com/bucketgate/bucketgate/sink/target/dimension"
	"github.com/bucketgate/bucketgate/sink/target/fact"
	"github.com/bucketgate/bucketgate/sink/target/outbound"
	"github.com/bucketgate/bucketgate/sink/target/realtime"
	"github.com/bucketgate/bucketgate/sink/target/script"
)

func DistinctTables(d dialect.Dialect, feeds ...*schema.Feed) (tables []dialect.Table) {
	for _, feed := range feeds {
		for _, t := range TablesOf(d, feed) {
			if !slices.ContainsFunc(tables, func(listed dialect.Table) bool { return listed.Name == t.Name }) {
				tables = append(tables, t.Table)
			}
		}
	}
	return tables
}

// TablesOf lists every table that a feed needs, staging first. A dimension that two deliverers share comes twice.
func TablesOf(d dialect.Dialect, feed *schema.Feed) []layout.Table {
	tables := []layout.Table{{Table: layout.Staging(feed)}}
	for i := range feed.Deliverers {
		tables = append(tables, New(d, feed, &feed.Deliverers[i]).Tables()...)
	}
	return tables
}

var targets = map[schema.DelivererKind]func(dialect.Dialect, *schema.Feed, *schema.Deliverer) target.Target{
	schema.KindSQL:       script.New,
	schema.KindFact:      fact.New,
	schema.KindDimension: dimension.New,
	schema.KindAggregate: aggregate.New,
	schema.KindRealtime:  realtime.New,
	schema.KindExport:    outbound.NewExport,
	schema.KindPublish:   outbound.NewPublish,
}

func New(d dialect.Dialect, feed *schema.Feed, deliverer *schema.Deliverer) target.Target {
	return targets[deliverer.Kind](d, feed, deliverer)
}

// Bind gives each of a feed's deliverers the target of its kind, in file order.
func Bind(f *control.Feed) []*target.Binding {
	bindings := make([]*target.Binding, len(f.Deliverers))
	for i := range f.Deliverers {
		d := &f.Deliverers[i]
		bindings[i] = &target.Binding{Deliverer: d, Feed: f, ID: f.DelivererIDs[d.Name], Target: New(f.Store.Dialect, f.Feed, d)}
	}
	return bindings
}

func ViewsOf(d dialect.Dialect, feed *schema.Feed) (views []layout.View) {
	for _, deliverer := range feed.Deliverers {
		if viewed, ok := New(d, feed, &deliverer).(interface{ Views() []layout.View }); ok {
			views = append(views, viewed.Views()...)
		}
	}
	return views
}

// ViewsToRead lists the views of feeds for Grants: verify counts them.
func ViewsToRead(d dialect.Dialect, feeds []*schema.Feed) (tables []dialect.Table) {
	for _, feed := range feeds {
		for _, v := range ViewsOf(d, feed) {
			tables = append(tables, dialect.Table{Name: v.Name, View: true})
		}
	}
	return tables
}
