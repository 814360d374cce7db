package target

import (
	"context"
	"fmt"
	"strings"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/control/bucketlog"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
)

// Staged is the rows of one bucket that a deliverer takes: those at its grain and of its record type.
type Staged struct {
	Feed   *control.Feed
	Bucket bucketlog.Bucket
	Grain  schema.Grain
	Record string // empty for every type
	// Replacing says that this transaction has removed the bucket's earlier rows from the target.
	Replacing bool
	Subset
	// Bind lets a Write reach the other targets that it affects.
	Bind Binder
}

// From returns a table expression for the rows, with the alias s.
func (s Staged) From() string { return s.Table() + " s" }

// Table returns a table expression for the rows, without an alias.
func (s Staged) Table() string {
	var conditions []string
	switch {
	case s.Grain == schema.GrainMessage && s.Bucket.Loaded != s.Bucket.Rows:
		conditions = append(conditions, "p."+layout.LineColumn+" <= 1")
	case s.Grain != schema.GrainMessage && s.Bucket.Lines != s.Bucket.Rows:
		conditions = append(conditions, "p."+layout.LineColumn+" >= 1")
	}
	if s.Record != "" {
		recordType := s.Feed.Store.Dialect.Quote(s.Feed.Columns[s.Feed.RecordType].Name)
		conditions = append(conditions, "p."+recordType+" = "+dialect.Literal(s.Record))
	}
	partition := s.source()
	if len(conditions) == 0 {
		return partition
	}
	return fmt.Sprintf("(SELECT * FROM %s p WHERE %s)", partition, strings.Join(conditions, " AND "))
}

// Count returns the number of rows. It queries staging only if the bucket log does not have that number.
func (s Staged) Count(ctx context.Context) (rows int64, err error) {
	switch {
	case s.Record != "":
		err = s.Feed.Store.Read.Bulk().One(ctx, "SELECT COUNT(*) FROM "+s.From(), nil, &rows)
		return rows, err
	case s.Grain == schema.GrainMessage:
		return s.Bucket.Loaded, nil
	default:
		return s.Bucket.Lines, nil
	}
}
