package outbound

import (
	"context"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/control/bucketlog"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/target"
)

// Outlets returns a deliverer's outlet, or nil if it has none.
type Outlets func(*schema.Deliverer) Outlet

// Recaller is the outlet of an export, which can take a parcel back while nobody has picked it up.
type Recaller interface {
	// Recall removes the parcel of a name, and reports whether it was there.
	Recall(parcel string) (found bool, err error)
}

// RecallFile removes an export's file if its bucket is retracted, and returns its name if it was there.
func RecallFile(ctx context.Context, d *target.Binding, outlet Outlet, b bucketlog.Bucket) (file string, err error) {
	out, leadsOut := d.Target.(*Target)
	folder, canRecall := outlet.(Recaller)
	if !leadsOut || out.WouldDouble || !canRecall {
		return "", nil
	}
	s := d.Feed.Store
	const isRetracted = "bucket_id = ? AND retracted_at IS NOT NULL"
	retracted, err := sqldb.Column[int64](ctx, s.Read, "SELECT bucket_id FROM ctrl_bucket WHERE "+isRetracted, b.ID)
	if err != nil || len(retracted) == 0 {
		return "", err
	}
	// The bucket's lock keeps a replay from bringing it back meanwhile, whose file this would remove.
	err = s.Transact(ctx, sqldb.ForControlRows, func(tx *sqldb.Tx) error {
		locked, err := tx.Change(ctx, "UPDATE ctrl_bucket SET status = status WHERE "+isRetracted, b.ID)
		if err != nil || locked == 0 {
			return err
		}
		found, err := folder.Recall(out.parcelName(b))
		if found {
			file = out.parcelName(b) + "." + string(d.Export.Format)
		}
		return err
	})
	return file, err
}
