package report

import (
	"context"
	"slices"

	"github.com/bucketgate/bucketgate/sink"
)

// readingsShown is how much of each metric's history a report with history holds.
const readingsShown = 60

// The built-in alerts that a gateway raises from its forecast, and from its care of facts.
const (
	HeadroomAlert = "low_headroom"
	SpaceAlert    = "low_space"
	BackupAlert   = "backup_failing"
	UpkeepAlert   = "upkeep_failing"
)

// Watch is a feed's own jobs and metrics, and its alerts that are pending or firing.
type Watch struct {
	Jobs    []sink.TaskStatus   `json:"jobs"`
	Metrics []sink.MetricStatus `json:"metrics"`
	Alerts  []sink.Alert        `json:"alerts"`
}

func (r Reader) readWatch(ctx context.Context, f *Feed, depth Depth) (err error) {
	readings := 1
	if depth == WithHistory {
		readings = readingsShown
	}
	if f.Jobs, err = r.Store.Jobs(ctx, f.Name); err != nil {
		return err
	}
	if f.Metrics, err = r.Store.Metrics(ctx, f.Name, readings); err != nil {
		return err
	}
	f.Alerts, err = r.Store.Alerts(ctx, f.Name)
	f.Warnings = append(f.Warnings, slices.Concat(f.failingTasks(), f.firingAlerts())...)
	return err
}

func (w Watch) failingTasks() (found []Finding) {
	for _, job := range w.Jobs {
		if job.LastError != "" {
			found = append(found, jobFailing.found("job %s fails", job.Name).quoting(job.LastError))
		}
	}
	for _, metric := range w.Metrics {
		if metric.LastError != "" {
			found = append(found, jobFailing.found("metric %s fails", metric.Name).quoting(metric.LastError))
		}
	}
	return found
}

// firingAlerts has one finding for each alert, however many labels it fires for. It leaves out the built-in
// alerts whose cause the report finds by itself.
func (w Watch) firingAlerts() (found []Finding) {
	seen := map[[2]string]bool{}
	for _, a := range w.Alerts {
		key := [2]string{a.Metric, a.Name}
		if a.State != sink.AlertFiring || seen[key] {
			continue
		}
		switch seen[key] = true; {
		case a.Metric != "":
			found = append(found, alertFiring.found("alert %s fires: %s", a.Name, a.Message))
		case a.Name == sink.RejectsAlert:
			found = append(found, rejecting.found("messages have been rejected since %s", a.Since.Format(minuteLayout)))
		case a.Name == HeadroomAlert:
			found = append(found, lowHeadroom.found("%s", a.Message))
		case a.Name == SpaceAlert:
			found = append(found, lowSpace.found("%s", a.Message))
		case a.Name == BackupAlert:
			found = append(found, upkeepFailing.found("the backup of %s fails", a.Subject).quoting(a.Message))
		case a.Name == UpkeepAlert:
			found = append(found, upkeepFailing.found("the upkeep of a fact's partitions fails").quoting(a.Message))
		}
	}
	return found
}
