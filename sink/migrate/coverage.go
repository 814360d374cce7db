package migrate

import (
	"context"
	"errors"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/target/aggregate"
)

// mendCoverage is for the measures that have stored values which may be partial: those that come back after they were
// removed, and those of format 1, which did not count their rows.
func (m *migration) mendCoverage(ctx context.Context, feed *schema.Feed) error {
	if m.catalog == nil {
		return nil
	}
	err := control.CheckFormat(ctx, *m.catalog)
	upgrading := errors.Is(err, control.ErrOldFormat)
	if err != nil && !upgrading {
		return err
	}
	versions, err := control.ReadVersions(ctx, *m.catalog, m.parser, "feed = ?", feed.Name)
	if err != nil {
		return err
	}
	for i, d := range feed.Deliverers {
		if d.Aggregate == nil {
			continue
		}
		var counted []dialect.Column
		if !upgrading { // else a gateway of format 1 may have written since an administrator added the columns
			if counted, err = control.RecordedColumns(ctx, *m.catalog, d.Name); err != nil {
				return err
			}
		}
		a := aggregate.NewTarget(m.dialect, feed, &feed.Deliverers[i])
		m.statements = append(m.statements, a.MendCoverage(feed.Name, versions, layout.Names(counted))...)
	}
	return nil
}
