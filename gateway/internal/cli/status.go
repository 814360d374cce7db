package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bucketgate/bucketgate/gateway/internal/config"
	"github.com/bucketgate/bucketgate/gateway/internal/httpapi"
	"github.com/bucketgate/bucketgate/gateway/internal/queues"
	"github.com/bucketgate/bucketgate/gateway/internal/service"
	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/gateway/internal/source/files"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink"
)

// answerTimeout is how long a command that only looks waits for a queue or the database.
const answerTimeout = 10 * time.Second

// unreadShown is how many unread fields the text names.
const unreadShown = 10

type statusReport struct {
	Healthy  bool         `json:"healthy"`
	Problems []string     `json:"problems"` // those of no single feed
	Feeds    []feedReport `json:"feeds"`
}

type feedReport struct {
	Feed             string        `json:"feed"`
	Healthy          bool          `json:"healthy"`
	Problems         []string      `json:"problems"`
	Notes            []string      `json:"notes"`
	Queue            *queueReport  `json:"queue,omitempty"`
	Files            *files.Survey `json:"files,omitempty"`
	*sink.FeedStatus               // nil if the database cannot tell
}

type queueReport struct {
	Name           string `json:"name"`
	Waiting        int64  `json:"waiting"`
	Unacknowledged int64  `json:"unacknowledged"`
}

func (a *app) statusCommand() *cobra.Command {
	var probe bool
	cmd := a.withJSON(&cobra.Command{
		Use:   "status [FEED...]",
		Short: "Show each feed's health, ledger and lag",
		Long: `Show each feed's ledger, its lag in the queue, its buckets, deliverers and gateways.
It asks the database and the queue, so it needs no running gateway, and shows what it can when one
of them is away. It exits 1 when something is unhealthy, and says what.`,
		Example: `  bucketgate status
  bucketgate status sales --json
  bucketgate status --probe`,
		RunE: a.configured(func(ctx context.Context, args []string) error {
			if probe {
				return a.probe(ctx)
			}
			return a.status(ctx, args)
		}),
	})
	cmd.Flags().BoolVar(&probe, "probe", false, "only ask the gateway on this machine for /healthz, as a container's health check")
	return cmd
}

func (a *app) probe(ctx context.Context) error {
	if a.settings.HTTPAddr == config.Off {
		return mistakef("BUCKETGATE_HTTP_ADDR is off, so there is no /healthz to ask")
	}
	if err := httpapi.Probe(ctx, a.settings.HTTPAddr); err != nil {
		return fmt.Errorf("no gateway is alive at BUCKETGATE_HTTP_ADDR: %w", err)
	}
	return a.report(map[string]bool{"alive": true}, func(t *table) { t.row("ok") })
}

func (a *app) status(ctx context.Context, args []string) error {
	report := statusReport{Problems: []string{}, Feeds: []feedReport{}}
	reach, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	store, failure := a.openWarehouse(reach, sink.ReadOnly)
	now := time.Now()
	if failure == nil {
		defer store.Close()
		now = store.Now()
	} else {
		report.Problems = append(report.Problems, oneLine(failure))
	}
	feeds, err := a.statusFeeds(ctx, store, args)
	if err != nil {
		return errors.Join(failure, err)
	}
	q := queues.New(a.settings, a.MQ, queues.Look, a.log)
	defer q.Close()
	for _, feed := range feeds {
		r, err := a.feedStatus(ctx, store, q, feed)
		report.Feeds, failure = append(report.Feeds, r), errors.Join(failure, err)
	}
	report.Healthy = failure == nil && !slices.ContainsFunc(report.Feeds, func(f feedReport) bool { return !f.Healthy })
	switch err := a.report(report, func(t *table) { report.print(t, now) }); {
	case err != nil || report.Healthy:
		return err
	case isMistake(failure):
		return failure
	default:
		return errors.New("unhealthy")
	}
}

// statusFeeds reads the feed files. Without any it makes do with the database's feeds, which have no source.
func (a *app) statusFeeds(ctx context.Context, store *sink.Store, args []string) ([]*schema.Feed, error) {
	if store == nil || a.hasFeedFiles() || slices.ContainsFunc(args, isPath) {
		return a.feeds(args)
	}
	names, err := a.feedNames(ctx, store, args)
	feeds := make([]*schema.Feed, len(names))
	for i, name := range names {
		feeds[i] = &schema.Feed{Name: name}
	}
	return feeds, err
}

// feedStatus reports what it can. Its error, of the queue or the database, is among the report's problems.
func (a *app) feedStatus(ctx context.Context, store *sink.Store, q *queues.Queues, feed *schema.Feed) (feedReport, error) {
	r := feedReport{Feed: feed.Name, Problems: []string{}, Notes: []string{}}
	backlog, queueErr := readBacklog(ctx, q, feed)
	switch {
	case queueErr != nil:
		r.Problems = append(r.Problems, queues.Describe(feed)+": "+oneLine(queueErr))
	case feed.Source.Files != nil: // surveyed below
	case backlog.Unknown:
		r.Notes = append(r.Notes, "the lag is unknown: there is no feed file to name the queue, or the queue does not tell")
	default:
		r.Queue = &queueReport{queues.Describe(feed), backlog.Waiting, backlog.Unacknowledged}
	}
	if store == nil {
		return r, queueErr
	}
	var latest []sink.Bucket
	status, err := store.Status(ctx, feed.Name)
	if err == nil {
		latest, err = store.Delivered(ctx, feed.Name, 1)
	}
	if err == nil && feed.Source.Files != nil {
		err = a.surveyFiles(ctx, store, feed, &r)
	}
	if err != nil {
		r.Problems = append(r.Problems, oneLine(err))
		return r, errors.Join(queueErr, err)
	}
	problems, notes := service.Diagnose(status, backlog, store.Now())
	notes = append(notes, service.Limits(a.settings, feed, schema.BucketSize(status.SetBucketSize)).Notes(latest)...)
	r.FeedStatus, r.Problems, r.Notes = &status, append(r.Problems, problems...), append(r.Notes, notes...)
	r.Healthy = len(r.Problems) == 0
	return r, queueErr
}

func (a *app) surveyFiles(ctx context.Context, store *sink.Store, feed *schema.Feed, r *feedReport) error {
	known, err := store.Files(ctx, feed.Name)
	if err != nil {
		return err
	}
	survey := files.New(feed, a.log).Survey(known)
	r.Files, r.Problems = &survey, append(r.Problems, survey.Problems...)
	return nil
}

func readBacklog(ctx context.Context, q *queues.Queues, feed *schema.Feed) (source.Backlog, error) {
	unknown := source.Backlog{Unknown: true}
	if feed.Source == (schema.Source{}) {
		return unknown, nil
	}
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	src, err := q.Source(ctx, feed)
	if err != nil {
		return unknown, err
	}
	backlog, err := src.Backlog(ctx)
	if err != nil {
		return unknown, err
	}
	return backlog, nil
}

func (r statusReport) print(t *table, now time.Time) {
	for _, problem := range r.Problems {
		t.linef("PROBLEM: %s", problem)
	}
	for i, feed := range r.Feeds {
		if i > 0 || len(r.Problems) > 0 {
			t.row()
		}
		feed.print(t, now)
	}
}

func (r feedReport) print(t *table, now time.Time) {
	health := "healthy"
	if !r.Healthy {
		health = "UNHEALTHY"
	}
	t.linef("%s: %s", r.Feed, health)
	for _, problem := range r.Problems {
		t.row("  PROBLEM", problem)
	}
	if q := r.Queue; q != nil {
		t.row("  lag", fmt.Sprintf("%s waiting, %s unacknowledged (%s)", number(q.Waiting), number(q.Unacknowledged), q.Name))
	}
	if f := r.Files; f != nil {
		t.row("  lag", fmt.Sprintf("%d of %s not read to the end (%s)", f.Waiting, count(f.Matching, "file"), f.Pattern))
	}
	if r.FeedStatus != nil {
		printStored(t, r.FeedStatus, now)
	}
	for _, note := range r.Notes {
		t.row("  note", note)
	}
}

func describeUnread(fields []sink.Unread) string {
	var names []string
	for _, f := range fields[:min(len(fields), unreadShown)] {
		names = append(names, fmt.Sprintf("%s (%s)", f.Field, number(f.Count)))
	}
	if more := len(fields) - len(names); more > 0 {
		names = append(names, fmt.Sprintf("and %d more, which --json shows", more))
	}
	return "fields that no column reads: " + strings.Join(names, ", ")
}

func printStored(t *table, s *sink.FeedStatus, now time.Time) {
	t.row("  ledger", balance(s.Ledger))
	buckets := fmt.Sprintf("%d loading, %d loaded, %d delivering, %d delivered",
		s.Buckets[sink.Loading], s.Buckets[sink.Loaded], s.Buckets[sink.Delivering], s.Buckets[sink.Delivered])
	if !s.CommittedAt.IsZero() {
		buckets += "; last commit " + ago(s.CommittedAt, now)
	}
	t.row("  buckets", buckets)
	if s.SetBucketSize != 0 {
		t.row("  set", fmt.Sprintf("bucket-size %s, until `bucketgate set %s bucket-size --clear`", schema.BucketSize(s.SetBucketSize), s.Feed))
	}
	if len(s.Unread) > 0 {
		t.row("  unread", describeUnread(s.Unread))
	}
	for _, d := range s.Deliverers {
		text := fmt.Sprintf("%s (%s, priority %d): %s, %s waiting", d.Name, d.Kind, d.Priority, count(d.Rows, "row"), count(d.Waiting, "bucket"))
		if d.Failed > 0 {
			text += fmt.Sprintf(", %d failing; bucket %d after %s: %s", d.Failed, d.FailedBucket, count(d.Attempts, "attempt"), d.LastError)
		}
		t.row("  deliverer", text)
	}
	for _, g := range s.Gateways {
		text := fmt.Sprintf("%s (%s), seen %s", g.Name, g.Roles, ago(g.SeenAt, now))
		if g.SizeOrigin != "" {
			text += fmt.Sprintf(": bucket size %s (%s)", schema.BucketSize(g.BucketSize), g.SizeOrigin)
		}
		t.row("  gateway", text)
	}
}
