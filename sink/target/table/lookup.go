package table

import (
	"context"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/target"
)

var _ target.Searchable = (*destination)(nil)

// Lookup implements target.Searchable. It leaves out a table that the gateway needs no right to read.
func (t *destination) Lookup(ctx context.Context, r sqldb.Runner) (target.Lookup, error) {
	if t.BucketColumn == "" && len(t.Key) == 0 {
		return target.Lookup{}, nil
	}
	m, err := t.openMapping(ctx, r)
	if err != nil {
		return target.Lookup{}, err
	}
	l := target.Lookup{Table: m.name, Equals: map[string]func(string) string{}}
	if m.bucket != "" {
		l.Bucket = dialect.Quote(m.bucket)
	}
	for _, c := range m.columns {
		if c.Lookup == nil {
			l.Equals[c.From.Name] = func(value string) string { return c.Equals("s."+c.quoted, value) }
		}
	}
	return l, nil
}
