package sink

import (
	"context"
	"fmt"
	"slices"

	"github.com/bucketgate/bucketgate/schema"
)

// RetireRemoved sets aside the jobs and metrics that this version of the feed lacks, and resolves the alerts on
// anything that it lacks.
func (f *Feed) RetireRemoved(ctx context.Context) error {
	_, _, err := f.retireRemoved(ctx)
	return err
}

// retireRemoved returns the alerts and tasks that are left.
func (f *Feed) retireRemoved(ctx context.Context) (alerts []Alert, tasks []TaskStatus, err error) {
	s := f.store
	if alerts, err = readAlerts(ctx, s.read, "feed = ?", f.Name); err != nil {
		return nil, nil, fmt.Errorf("read the alerts: %w", err)
	}
	if tasks, err = s.taskStatus(ctx, "feed = ? AND kind <> ?", f.Name, choreKind); err != nil {
		return nil, nil, fmt.Errorf("read the jobs and metrics: %w", err)
	}
	isRemoved := func(t TaskStatus) bool { return f.Task(t.kind, t.Name) == nil }
	if !slices.ContainsFunc(tasks, isRemoved) && !slices.ContainsFunc(alerts, f.isStale) {
		return alerts, tasks, nil
	}
	err = s.transact(ctx, patient, func(tx *transaction) error {
		if err := f.checkVersion(ctx, tx.sqlRunner); err != nil {
			return err
		}
		for _, t := range tasks {
			if !isRemoved(t) {
				continue
			}
			err := tx.exec(ctx, "UPDATE ctrl_task SET schedule = ?, due_at = NULL WHERE "+isTask, removedSchedule, f.Name, string(t.kind), t.Name)
			if err != nil {
				return err
			}
		}
		return s.resolveAlerts(ctx, tx, f.Name, f.isStale, "the feed no longer has what this alert is about")
	})
	return slices.DeleteFunc(alerts, f.isStale), slices.DeleteFunc(tasks, isRemoved), err
}

// isStale reports whether an alert is open on something that this version of the feed lacks, so that no loop would resolve it.
func (f *Feed) isStale(a Alert) bool {
	if a.State == AlertResolved {
		return false
	}
	if a.Metric != "" {
		metric := f.Task(schema.Metric, a.Metric)
		return metric == nil || !slices.ContainsFunc(metric.Alerts, func(rule schema.Alert) bool { return rule.Name == a.Name })
	}
	subject := slices.IndexFunc(f.deliverers, func(d *Deliverer) bool { return d.Name == a.Subject })
	switch a.Name {
	case deliveryAlert:
		return subject < 0
	case BackupAlert:
		return subject < 0 || f.deliverers[subject].Fact == nil || f.deliverers[subject].Fact.Backup.IsZero()
	case UpkeepAlert:
		return !f.NeedsUpkeep()
	case jobAlert:
		return f.Task(schema.Job, a.Subject) == nil
	case metricAlert:
		return f.Task(schema.Metric, a.Subject) == nil
	default:
		return false
	}
}

// RetireIfIdle is for a gateway from which the feed was removed. Unless another still runs the feed, it resolves the
// feed's alerts, which nobody would. Those on a loss stay until that is accepted.
func (f *Feed) RetireIfIdle(ctx context.Context) error {
	s := f.store
	return s.transact(ctx, patient, func(tx *transaction) error {
		if running, err := s.gateways(ctx, tx.sqlRunner, f.Name); err != nil || len(running) > 0 {
			return err
		}
		return s.resolveAlerts(ctx, tx, f.Name, func(a Alert) bool { return !a.isLoss() }, "the feed was removed")
	})
}

// resolveAlerts resolves the alerts that match at once, however they have flapped.
func (s *Store) resolveAlerts(ctx context.Context, tx *transaction, feed string, match func(Alert) bool, why string) error {
	if err := tx.lock(ctx, notificationCounter); err != nil {
		return err
	}
	alerts, err := readAlerts(ctx, tx.sqlRunner, "feed = ? AND state <> 'resolved'", feed)
	if err != nil {
		return err
	}
	for _, a := range alerts {
		if !match(a) {
			continue
		}
		fired := a.State == AlertFiring
		a.State, a.Since = AlertResolved, s.Now()
		if a.Metric == "" { // its row keeps the count of its events
			a.Message += " (" + why + ")"
			err = a.save(ctx, tx, feed)
		} else {
			a.Message = why
			err = a.remove(ctx, tx, feed)
		}
		if err == nil && fired {
			err = tx.notify(ctx, a.notification(feed), "")
		}
		if err != nil {
			return err
		}
	}
	return nil
}
