package deliver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/bucketgate/bucketgate/sink/control/bucketlog"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

// noBucket sorts after every id.
const noBucket = math.MaxInt64

// abandonedAfter is how long a deliverer that keeps order waits for a reserved bucket that nobody has begun to write.
const abandonedAfter = 5 * time.Second

// picker chooses a deliverer's next bucket. It respects priorities, master data, failures and the order of buckets.
type picker struct{ *Deliverer }

// next picks a bucket. Every deliverer of an earlier priority must have finished it, and must have tried all the
// buckets before it.
func (d picker) next(ctx context.Context) (_ bucketlog.Bucket, found bool, err error) {
	s := d.Feed.Store
	pick := d.pickAny
	if d.KeepsOrder() {
		pick = d.pickOldest
	}
	id, err := pick(ctx, cmp.Or(d.RetriesDueBy, s.Now()))
	if err != nil || id == noBucket || d.LastBucket > 0 && id > d.LastBucket {
		return bucketlog.Bucket{}, false, err
	}
	// This is checked after the pick, so that a bucket committed in between cannot get ahead of an earlier priority.
	ready, err := bucketlog.Read(ctx, s.Read, fmt.Sprintf(`bucket_id = ? AND NOT EXISTS (
		SELECT 1 FROM ctrl_bucket_deliverer m WHERE m.deliverer_id IN (%[1]s)
		AND m.status = 'waiting' AND m.bucket_id <= ? AND %[2]s
		UNION ALL SELECT 1 FROM ctrl_bucket_deliverer e WHERE e.deliverer_id IN (%[1]s)
		AND e.status = 'failed' AND e.bucket_id = ?)`,
		d.earlierIDs(), d.notBlocked()), id, id, id)
	if err != nil || len(ready) == 0 || d.tooEarly(ready[0]) {
		return bucketlog.Bucket{}, false, err
	}
	return ready[0], true, nil
}

// pickAny skips the buckets that are blocked, and those that have failed and are not due for a retry.
func (d picker) pickAny(ctx context.Context, dueBy time.Time) (int64, error) {
	id, err := d.firstUnblocked(ctx, "status = 'waiting'", "bucket_id")
	if err != nil || id != noBucket && d.justFailed {
		return id, err
	}
	retry, err := d.firstUnblocked(ctx, "status = 'failed' AND retry_at <= ?", "retry_at, bucket_id", dueBy)
	return min(id, retry), err
}

// pickOldest picks the oldest bucket that the deliverer lacks, or none if that one must wait.
func (d picker) pickOldest(ctx context.Context, dueBy time.Time) (int64, error) {
	id, err := d.oldestOpen(ctx)
	if err != nil || id == noBucket {
		return id, err
	}
	return d.firstUnblocked(ctx, "bucket_id = ? AND (status = 'waiting' OR retry_at <= ?)", "bucket_id", id, dueBy)
}

// oldestOpen returns the oldest bucket that still waits for this deliverer, or noBucket.
func (d picker) oldestOpen(ctx context.Context) (id int64, err error) {
	const oldest = "SELECT MIN(bucket_id) AS bucket_id FROM ctrl_bucket_deliverer WHERE deliverer_id = ? AND status = "
	const query = "SELECT MIN(o.bucket_id) FROM (" + oldest + "'waiting' UNION ALL " + oldest + "'failed') o"
	err = d.Feed.Store.Read.One(ctx, query, sqldb.Args{d.ID, d.ID}, &id)
	return cmp.Or(id, noBucket), err
}

func (d picker) firstUnblocked(ctx context.Context, where, order string, values ...any) (id int64, err error) {
	s := d.Feed.Store
	query := "SELECT bucket_id FROM ctrl_bucket_deliverer m WHERE deliverer_id = ? AND " + where +
		" AND " + d.notBlocked() + d.afterMasters() + " ORDER BY " + order + " " + s.Dialect.Limit(1)
	err = s.Read.One(ctx, query, append(sqldb.Args{d.ID}, values...), &id)
	if errors.Is(err, sqldb.ErrNoRow) {
		return noBucket, nil
	}
	return id, err
}

// notBlocked returns an SQL condition on a delivery m: no deliverer of an earlier priority has failed on its bucket.
func (d picker) notBlocked() string {
	return "NOT EXISTS (SELECT 1 FROM ctrl_bucket_deliverer e WHERE e.bucket_id = m.bucket_id " +
		"AND e.status = 'failed' AND e.deliverer_id IN (" + d.earlierIDs() + "))"
}

// checkOrder fails with ErrTaken if a bucket would overtake one that another gateway is still loading.
func (d picker) checkOrder(ctx context.Context, b bucketlog.Bucket) error {
	if !d.KeepsOrder() {
		return nil
	}
	s := d.Feed.Store
	const isEarlierLoad = "feed = ? AND status = 'loading' AND ended_at IS NULL AND bucket_id < ?"
	loading, err := bucketlog.Read(ctx, s.Read, isEarlierLoad, d.Feed.Name, b.ID)
	if err != nil {
		return err
	}
	for _, earlier := range loading {
		if s.Now().Sub(earlier.StartedAt) < abandonedAfter {
			return giveWay(ctx)
		}
		// A loader that is writing the bucket has its row locked. One that starts later will take a new id.
		err := s.Transact(ctx, sqldb.ForBackground, func(tx *sqldb.Tx) error { return bucketlog.Abandon(ctx, tx, earlier.ID) })
		if sqldb.HasFault(err, dialect.LockTimeout) {
			return giveWay(ctx)
		}
		if err != nil {
			return err
		}
	}
	// This is checked last, since an earlier bucket may have committed after this one was picked.
	oldest, err := d.oldestOpen(ctx)
	if err == nil && oldest < b.ID {
		return sqldb.ErrTaken
	}
	return err
}

// giveWay pauses and returns ErrTaken, so that the caller does not spin while another gateway is at work.
func giveWay(ctx context.Context) error {
	const pause = 100 * time.Millisecond
	return cmp.Or(sqldb.Sleep(ctx, pause), sqldb.ErrTaken)
}

// earlierIDs returns an SQL list of the deliverers of earlier priorities. It starts with 0, which is no deliverer's id,
// because a list cannot be empty.
func (d picker) earlierIDs() string {
	ids := []int64{0}
	for _, other := range d.all {
		if other.Priority < d.Priority {
			ids = append(ids, other.ID)
		}
	}
	return dialect.List(ids, func(id int64) string { return strconv.FormatInt(id, 10) })
}

// afterMasters extends a condition on a delivery m: the dimension deliverers that this one joins must have finished all
// buckets up to m's. So a failed delivery to a dimension also blocks the facts of later buckets, which would otherwise
// copy outdated values and have to be corrected.
func (d picker) afterMasters() string {
	var masters []string
	for _, other := range d.all {
		if d.Joins(other.Deliverer) {
			masters = append(masters, strconv.FormatInt(other.ID, 10))
		}
	}
	if len(masters) == 0 {
		return ""
	}
	return " AND NOT EXISTS (SELECT 1 FROM ctrl_bucket_deliverer x WHERE x.deliverer_id IN (" +
		strings.Join(masters, ", ") + ") AND x.status IN ('waiting', 'failed') AND x.bucket_id <= m.bucket_id)"
}

// tooEarly reports whether a bucket must wait for a paced deliverer's next scheduled time.
func (d picker) tooEarly(b bucketlog.Bucket) bool {
	if !d.Paced || d.Pace == nil {
		return false
	}
	return !b.EndedAt.Before(d.Pace(d.Binding.Deliverer).LastRefresh(d.Feed.Store.Now(), d.Feed.Zone))
}
