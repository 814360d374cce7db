package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// next picks a bucket that every earlier priority has finished, and before which none of them has an untried one.
func (d *Deliverer) next(ctx context.Context) (_ Bucket, found bool, err error) {
	s := d.feed.store
	const none = math.MaxInt64
	earlier := d.earlierIDs()
	// A bucket that an earlier priority has failed on is blocked, and blocks no other.
	notBlocked := "NOT EXISTS (SELECT 1 FROM ctrl_bucket_deliverer e WHERE e.bucket_id = m.bucket_id AND e.status = 'failed' AND e.deliverer_id IN (" + earlier + "))"
	first := func(where, order string, values ...any) (id int64, err error) {
		err = s.read.one(ctx, "SELECT bucket_id FROM ctrl_bucket_deliverer m WHERE deliverer_id = ? AND "+where+" AND "+notBlocked+d.afterMasters()+
			" ORDER BY "+order+" "+s.dialect.Limit(1), append(args{d.id}, values...), &id)
		if errors.Is(err, errNoRow) {
			return none, nil
		}
		return id, err
	}
	id, err := first("status = 'waiting'", "bucket_id")
	if err != nil {
		return Bucket{}, false, err
	}
	if id == none || !d.justFailed {
		retry, err := first("status = 'failed' AND retry_at <= ?", "retry_at, bucket_id", cmp.Or(d.RetriesDueBy, s.Now()))
		if err != nil {
			return Bucket{}, false, err
		}
		id = min(id, retry)
	}
	if id == none {
		return Bucket{}, false, nil
	}
	// Asked after the pick, so that a bucket committed in between cannot slip past an earlier priority.
	ready, err := readBuckets(ctx, s.read, fmt.Sprintf(`bucket_id = ? AND NOT EXISTS (
		SELECT 1 FROM ctrl_bucket_deliverer m WHERE m.deliverer_id IN (%[1]s) AND m.status = 'waiting' AND m.bucket_id <= ? AND %[2]s
		UNION ALL SELECT 1 FROM ctrl_bucket_deliverer e WHERE e.deliverer_id IN (%[1]s) AND e.status = 'failed' AND e.bucket_id = ?)`,
		earlier, notBlocked), id, id, id)
	if err != nil || len(ready) == 0 || d.tooEarly(ready[0]) {
		return Bucket{}, false, err
	}
	return ready[0], true, nil
}

// earlierIDs lists the deliverers of earlier priorities for SQL, where a list cannot be empty: no deliverer has id 0.
func (d *Deliverer) earlierIDs() string {
	ids := []int64{0}
	for _, other := range d.feed.deliverers {
		if other.Priority < d.Priority {
			ids = append(ids, other.id)
		}
	}
	return dialect.List(ids, func(id int64) string { return strconv.FormatInt(id, 10) })
}
