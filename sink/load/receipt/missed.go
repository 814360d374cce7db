package receipt

import (
	"context"

	"github.com/bucketgate/bucketgate/sink/alert"
)

// RecordMiss fires the feed's MissedAlert.
func (l Log) RecordMiss(ctx context.Context, cause string) error {
	return alert.Set(ctx, l.store, l.feed, alert.Condition{Alert: alert.ChangesMissed, Firing: true, Message: cause})
}
