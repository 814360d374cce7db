package sink

import (
	"context"
	"slices"

	"github.com/bucketgate/bucketgate/schema"
)

// RetireRemoved sets aside the jobs and metrics that this version of the feed no longer has, and resolves its removed alerts.
func (f *Feed) RetireRemoved(ctx context.Context) error {
	s := f.store
	tasks, err := s.taskStatus(ctx, "feed = ? AND kind <> ?", f.Name, choreKind)
	tasks = slices.DeleteFunc(tasks, func(t TaskStatus) bool { return f.Task(t.kind, t.Name) != nil })
	var alerts []Alert
	if err == nil {
		alerts, err = f.removedAlerts(ctx, s.read)
	}
	if err != nil || len(tasks)+len(alerts) == 0 {
		return err
	}
	return s.transact(ctx, patient, func(tx *transaction) error {
		if err := f.checkVersion(ctx, tx.sqlRunner); err != nil {
			return err
		}
		for _, t := range tasks {
			err := tx.exec(ctx, "UPDATE ctrl_task SET schedule = ?, due_at = NULL WHERE "+isTask, removedSchedule, f.Name, string(t.kind), t.Name)
			if err != nil {
				return err
			}
		}
		return f.resolveRemoved(ctx, tx)
	})
}

func (f *Feed) removedAlerts(ctx context.Context, r sqlRunner) ([]Alert, error) {
	alerts, err := readAlerts(ctx, r, "feed = ? AND metric <> ''", f.Name)
	return slices.DeleteFunc(alerts, func(a Alert) bool {
		metric := f.Task(schema.Metric, a.Metric)
		return metric != nil && slices.ContainsFunc(metric.Alerts, func(rule schema.Alert) bool { return rule.Name == a.Name })
	}), err
}

func (f *Feed) resolveRemoved(ctx context.Context, tx *transaction) error {
	if err := tx.lock(ctx, notificationCounter); err != nil {
		return err
	}
	alerts, err := f.removedAlerts(ctx, tx.sqlRunner)
	for _, a := range alerts {
		if err == nil {
			err = a.remove(ctx, tx, f.Name)
		}
		if err == nil && a.State == AlertFiring {
			a.State, a.Since, a.Message = AlertResolved, f.store.Now(), "the feed no longer has this alert"
			err = tx.notify(ctx, a.notification(f.Name), "")
		}
	}
	return err
}
