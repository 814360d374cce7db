package table

import (
	"context"

	"github.com/bucketgate/bucketgate/schema/value"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/target"
)

var _ target.Summer = appender{}

func (a appender) Sums() (sums []target.Sum) {
	for _, f := range a.Fields {
		if a.BucketColumn != "" && f.Lookup == nil && f.From.Type.IsExact() {
			sums = append(sums, target.Sum{Name: f.Name, Of: f.From})
		}
	}
	return sums
}

func (a appender) SumTable(ctx context.Context, r sqldb.Runner) (target.SumTable, error) {
	if a.BucketColumn == "" {
		return target.SumTable{}, nil
	}
	m, err := a.openMapping(ctx, r)
	if err != nil {
		return target.SumTable{}, err
	}
	t := target.SumTable{Name: m.name, Bucket: dialect.Quote(m.bucket), Columns: map[string]string{}}
	for _, c := range m.columns {
		t.Columns[c.field.Name] = c.quoted
		if len(c.Takes) == 0 || !(value.Type{Kind: c.Takes[0]}).IsExact() {
			t.Inexact = append(t.Inexact, c.field.Name)
		}
	}
	return t, nil
}
