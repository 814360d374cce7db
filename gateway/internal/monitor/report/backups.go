package report

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/bucketgate/bucketgate/gateway/internal/recovery/backups"
	"github.com/bucketgate/bucketgate/sink/alert"
	"github.com/bucketgate/bucketgate/sink/control"
)

// readBackups adds a warning for each fact with missing backups, unless an alert already reports it.
func (r Reader) readBackups(ctx context.Context, _ Subject, f *Feed) error {
	if !r.AuditsBackups {
		return nil
	}
	feed, err := control.ReadFeed(ctx, r.Store, r.Store.Read, f.Name)
	if err != nil {
		return err
	}
	audit, err := backups.Folder(r.Settings.BackupDir).Audit(ctx, feed, false)
	if audit.Unchecked != "" {
		f.Notes = append(f.Notes, "not checked: "+audit.Unchecked)
	}
	for _, fact := range slices.Sorted(maps.Keys(audit.Problems)) {
		reportsIt := func(a alert.Alert) bool { return a.Name == alert.BackupFailing && a.Subject == fact }
		if slices.ContainsFunc(f.Alerts, reportsIt) {
			continue
		}
		problems := audit.Problems[fact]
		detail := problems[0]
		if len(problems) > 1 {
			detail += fmt.Sprintf(" (and %d more)", len(problems)-1)
		}
		f.Warnings = append(f.Warnings, upkeepFailing.found("the backup of %s fails", fact).because(detail))
	}
	return err
}
