package deliver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/control/bucketlog"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

// noBucket sorts after every id.
const noBucket = math.MaxInt64

// abandonedAfter is how long a deliverer that keeps order waits for a reserved bucket that nobody has begun to write.
const abandonedAfter = 5 * time.Second

// keepsOrder reports whether the deliverer's result can depend on the order of its buckets, so that none may overtake
// another. That is so where the rows go to SQL or to readers that we do not know, and for a fact that reads back
// what its earlier rows have put in a dimension.
func (d *Deliverer) keepsOrder() bool {
	if d.Fact != nil {
		return slices.ContainsFunc(d.Fact.Dimensions, func(dim schema.Dimension) bool {
			return dim.Describes() && (dim.History || len(dim.Copy) > 0)
		})
	}
	return d.Script != nil || d.Export != nil || d.Publish != nil
}

// next picks a bucket that every earlier priority has finished, and before which none of them has an untried one.
func (d *Deliverer) next(ctx context.Context) (_ bucketlog.Bucket, found bool, err error) {
	s := d.Feed.Store
	pick := d.pickAny
	if d.keepsOrder() {
		pick = d.pickOldest
	}
	id, err := pick(ctx, cmp.Or(d.RetriesDueBy, s.Now()))
	if err != nil || id == noBucket || d.LastBucket > 0 && id > d.LastBucket {
		return bucketlog.Bucket{}, false, err
	}
	// Asked after the pick, so that a bucket committed in between cannot slip past an earlier priority.
	ready, err := bucketlog.Read(ctx, s.Read, fmt.Sprintf(`bucket_id = ? AND NOT EXISTS (
		SELECT 1 FROM ctrl_bucket_deliverer m WHERE m.deliverer_id IN (%[1]s) AND m.status = 'waiting' AND m.bucket_id <= ? AND %[2]s
		UNION ALL SELECT 1 FROM ctrl_bucket_deliverer e WHERE e.deliverer_id IN (%[1]s) AND e.status = 'failed' AND e.bucket_id = ?)`,
		d.earlierIDs(), d.notBlocked()), id, id, id)
	if err != nil || len(ready) == 0 || d.tooEarly(ready[0]) {
		return bucketlog.Bucket{}, false, err
	}
	return ready[0], true, nil
}

// pickAny passes over the buckets that are blocked, or have failed and are not due.
func (d *Deliverer) pickAny(ctx context.Context, dueBy time.Time) (int64, error) {
	id, err := d.firstUnblocked(ctx, "status = 'waiting'", "bucket_id")
	if err != nil || id != noBucket && d.justFailed {
		return id, err
	}
	retry, err := d.firstUnblocked(ctx, "status = 'failed' AND retry_at <= ?", "retry_at, bucket_id", dueBy)
	return min(id, retry), err
}

// pickOldest picks the oldest bucket that the deliverer lacks, or none.
func (d *Deliverer) pickOldest(ctx context.Context, dueBy time.Time) (int64, error) {
	id, err := d.oldestOpen(ctx)
	if err != nil || id == noBucket {
		return id, err
	}
	return d.firstUnblocked(ctx, "bucket_id = ? AND (status = 'waiting' OR retry_at <= ?)", "bucket_id", id, dueBy)
}

// oldestOpen returns the first bucket that the deliverer has still to take, or noBucket.
func (d *Deliverer) oldestOpen(ctx context.Context) (id int64, err error) {
	const oldest = "SELECT MIN(bucket_id) AS bucket_id FROM ctrl_bucket_deliverer WHERE deliverer_id = ? AND status = "
	err = d.Feed.Store.Read.One(ctx, "SELECT MIN(o.bucket_id) FROM ("+oldest+"'waiting' UNION ALL "+oldest+"'failed') o", sqldb.Args{d.ID, d.ID}, &id)
	return cmp.Or(id, noBucket), err
}

func (d *Deliverer) firstUnblocked(ctx context.Context, where, order string, values ...any) (id int64, err error) {
	s := d.Feed.Store
	err = s.Read.One(ctx, "SELECT bucket_id FROM ctrl_bucket_deliverer m WHERE deliverer_id = ? AND "+where+" AND "+d.notBlocked()+d.afterMasters()+
		" ORDER BY "+order+" "+s.Dialect.Limit(1), append(sqldb.Args{d.ID}, values...), &id)
	if errors.Is(err, sqldb.ErrNoRow) {
		return noBucket, nil
	}
	return id, err
}

// notBlocked says of a delivery m that no earlier priority has failed on its bucket.
func (d *Deliverer) notBlocked() string {
	return "NOT EXISTS (SELECT 1 FROM ctrl_bucket_deliverer e WHERE e.bucket_id = m.bucket_id AND e.status = 'failed' AND e.deliverer_id IN (" + d.earlierIDs() + "))"
}

// checkOrder fails with errTaken while a bucket would overtake one that another gateway is still loading.
func (d *Deliverer) checkOrder(ctx context.Context, b bucketlog.Bucket) error {
	if !d.keepsOrder() {
		return nil
	}
	s := d.Feed.Store
	loading, err := bucketlog.Read(ctx, s.Read, "feed = ? AND status = 'loading' AND ended_at IS NULL AND bucket_id < ?", d.Feed.Name, b.ID)
	if err != nil {
		return err
	}
	for _, earlier := range loading {
		if s.Now().Sub(earlier.StartedAt) < abandonedAfter {
			return giveWay(ctx)
		}
		// A loader that is writing has the row locked. One that wakes later takes a new id.
		err := s.Transact(ctx, sqldb.ForBackground, func(tx *sqldb.Tx) error { return bucketlog.Abandon(ctx, tx, earlier.ID) })
		if sqldb.HasFault(err, dialect.LockTimeout) {
			return giveWay(ctx)
		}
		if err != nil {
			return err
		}
	}
	// Asked last, since an earlier bucket may have committed after this one was picked.
	oldest, err := d.oldestOpen(ctx)
	if err == nil && oldest < b.ID {
		return sqldb.ErrTaken
	}
	return err
}

// giveWay returns errTaken after a pause, for work of another gateway that will take a while.
func giveWay(ctx context.Context) error {
	const pause = 100 * time.Millisecond
	return cmp.Or(sqldb.Sleep(ctx, pause), sqldb.ErrTaken)
}

// earlierIDs lists the deliverers of earlier priorities for SQL, where a list cannot be empty: no deliverer has id 0.
func (d *Deliverer) earlierIDs() string {
	ids := []int64{0}
	for _, other := range d.all {
		if other.Priority < d.Priority {
			ids = append(ids, other.ID)
		}
	}
	return dialect.List(ids, func(id int64) string { return strconv.FormatInt(id, 10) })
}

// afterMasters narrows a condition on the deliveries m to those that no master data is still ahead of. A failed
// delivery to a dimension thus holds back its facts in later buckets too: they would keep an outdated version for good.
func (d *Deliverer) afterMasters() string {
	var masters []string
	for _, other := range d.all {
		if d.Joins(other.Deliverer) {
			masters = append(masters, strconv.FormatInt(other.ID, 10))
		}
	}
	if len(masters) == 0 {
		return ""
	}
	return " AND NOT EXISTS (SELECT 1 FROM ctrl_bucket_deliverer x WHERE x.deliverer_id IN (" + strings.Join(masters, ", ") +
		") AND x.status IN ('waiting', 'failed') AND x.bucket_id <= m.bucket_id)"
}

// tooEarly reports whether a bucket must wait for the next refresh of a realtime deliverer's first stage.
func (d *Deliverer) tooEarly(b bucketlog.Bucket) bool {
	return d.Paced && d.Realtime != nil && !b.EndedAt.Before(d.Realtime.Stages[0].LastRefresh(d.Feed.Store.Now(), d.Feed.Zone))
}
