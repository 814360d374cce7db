package deliver

import (
	"context"
	"fmt"
	"time"

	"github.com/bucketgate/bucketgate/sink/target"
	"github.com/bucketgate/bucketgate/sink/target/outbound"
)

func (d *Deliverer) leadsOut() bool {
	_, out := d.Target.(*outbound.Target)
	return out
}

// send hands a bucket's rows to the outlet, if the deliverer leads out of the database, and says how long that took.
func (d *Deliverer) send(ctx context.Context, rows target.Staged, count int64) (time.Duration, error) {
	out, leadsOut := d.Target.(*outbound.Target)
	if !leadsOut {
		return 0, nil
	}
	if replaces := !rows.Bucket.ReplayedAt.IsZero() && !out.WouldDouble; count == 0 && !replaces {
		return 0, nil
	}
	if d.Outlet == nil {
		return 0, fmt.Errorf("this command cannot deliver to the kind %s; `bucketgate run` can", d.Kind)
	}
	started, parcel := time.Now(), out.Parcel(ctx, rows, count)
	err := d.underLease(ctx, rows.Bucket.ID, parcel, func(ctx context.Context) error {
		if err := d.Feed.CheckPartition(ctx, d.Feed.Store.Read.Bulk(), rows.Bucket); err != nil {
			return err
		}
		return d.Outlet.Send(ctx, parcel)
	})
	if err == nil { // a retraction may have looked for the file before it was there
		_, err = outbound.RecallFile(ctx, d.Binding, d.Outlet, rows.Bucket)
	}
	return time.Since(started), err
}
