package sink

import (
	"context"
	"fmt"
	"slices"
)

// Recaller is the outlet of an export, which can take a parcel back while nobody has picked it up.
type Recaller interface {
	// Recall removes the parcel of a name, and reports whether it was there.
	Recall(parcel string) (found bool, err error)
}

// recallFiles removes a retracted bucket's exported files, and says so in undone. It does not go by the deliveries,
// since a file may be there before its delivery is done, or after an earlier retraction has forgotten that.
func (f *Feed) recallFiles(ctx context.Context, b Bucket, undone []Undoing) ([]Undoing, error) {
	for _, d := range f.deliverers {
		file, err := d.recall(ctx, b)
		if err != nil {
			return nil, fmt.Errorf("it is out of the warehouse, but %s still has its file: %w; mend that, and run `bucketgate retract %d`",
				d.Name, err, b.ID)
		}
		if file == "" {
			continue
		}
		i := slices.IndexFunc(undone, func(u Undoing) bool { return u.Deliverer == d.Name })
		if i < 0 {
			i, undone = len(undone), append(undone, Undoing{Deliverer: d.Name})
		}
		undone[i].Stays = fmt.Sprintf("its file %s, which is removed from %s, may have been read", file, d.Export.Path)
	}
	return undone, nil
}

// recall removes an export's file if its bucket is retracted, and returns its name if it was there.
func (d *Deliverer) recall(ctx context.Context, b Bucket) (file string, err error) {
	out, leadsOut := d.target.(*outward)
	folder, canRecall := d.Outlet.(Recaller)
	if !leadsOut || out.wouldDouble || !canRecall {
		return "", nil
	}
	s := d.feed.store
	const isRetracted = "bucket_id = ? AND retracted_at IS NOT NULL"
	retracted, err := column[int64](ctx, s.read, "SELECT bucket_id FROM ctrl_bucket WHERE "+isRetracted, b.ID)
	if err != nil || len(retracted) == 0 {
		return "", err
	}
	// The bucket's lock keeps a replay from bringing it back meanwhile, whose file this would remove.
	err = s.transact(ctx, patient, func(tx *transaction) error {
		locked, err := tx.change(ctx, "UPDATE ctrl_bucket SET status = status WHERE "+isRetracted, b.ID)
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
