package alert

import (
	"context"
	"time"

	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

// MissedAt is read from the alert, which is the only record of missed changes: they have no numbers.
func MissedAt(ctx context.Context, s *sqldb.Store, feed string) (at time.Time, err error) {
	err = s.Read.One(ctx, "SELECT MIN(since) FROM ctrl_alert WHERE state = 'firing' AND "+isAlert, sqldb.Args{feed, "", ChangesMissed, ""}, &at)
	return at, err
}

func (a Alert) IsLoss() bool {
	return a.Metric == "" && (a.Name == MessagesLost || a.Name == ChangesMissed)
}

// Built-in alerts. Those on holds have their kinds as names.
const (
	Rejects       = "rejects"
	BackupFailing = "backup_failing"
	UpkeepFailing = "upkeep_failing"
	// ChangesMissed fires once a captured table has missed changes, until the loss is accepted.
	ChangesMissed   = "changes_missed"
	MessagesLost    = "messages_lost"
	DeliveryFailing = "delivery_failing"
	JobFailing      = "job_failing"
	MetricFailing   = "metric_failing"
)
