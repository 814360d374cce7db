package sink

import (
	"context"
	"fmt"
	"slices"
)

// sending is a publish deliverer that has begun a bucket. A row's id is its number in the bucket, so the deliverer can
// go on after a replay only if each number still means the same line of the same message.
type sending struct {
	deliverer *Deliverer
	places    []place
}

type place struct{ message, line int64 }

func (d *Deliverer) places(ctx context.Context, r sqlRunner, b Bucket) ([]place, error) {
	rows := staged{feed: d.feed, bucket: b, grain: d.Grain, record: d.Record}
	return collect(ctx, r.bulk(), fmt.Sprintf("SELECT s.%s, s.%s FROM %s ORDER BY s.%[1]s, s.%[2]s", messageColumn, lineColumn, rows.from()),
		nil, func(p *place) []any { return []any{&p.message, &p.line} })
}

// noteSending comes before staging is rewritten.
func (w *replayWriter) noteSending(ctx context.Context, tx *transaction, a assignment) error {
	if a.deliverer == nil || a.deliverer.Publish == nil || a.status == "done" || a.leasedUntil.IsZero() && a.sent == 0 {
		return nil
	}
	places, err := a.deliverer.places(ctx, tx.sqlRunner, w.was)
	w.begun = append(w.begun, sending{a.deliverer, places})
	return err
}

// checkSendings comes once the log has the bucket's new counts.
func (w *replayWriter) checkSendings(ctx context.Context, tx *transaction) error {
	for _, s := range w.begun {
		b, err := logged(ctx, tx.sqlRunner, w.load.ID)
		if err != nil {
			return err
		}
		places, err := s.deliverer.places(ctx, tx.sqlRunner, b)
		if err != nil {
			return err
		}
		if !slices.Equal(places, s.places) {
			return refusal(fmt.Sprintf("%s has begun to send it, and the feed now gives it other rows, which would take the ids of those sent; "+
				"let it finish, or call the rest off with `bucketgate retract %d`", s.deliverer.Name, b.ID))
		}
	}
	return nil
}
