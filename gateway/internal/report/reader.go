package report

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/bucketgate/bucketgate/gateway/internal/config"
	"github.com/bucketgate/bucketgate/gateway/internal/loader"
	"github.com/bucketgate/bucketgate/gateway/internal/queues"
	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/gateway/internal/source/files"
	"github.com/bucketgate/bucketgate/gateway/internal/spell"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink"
)

// How much of a feed's history a report holds.
const (
	bucketsShown = 60
	rejectsShown = 10
	payloadShown = 2048 // bytes
)

// Subject is a feed to report on.
type Subject struct {
	Feed *schema.Feed
	// Source is nil if this process does not read the feed, or if making it failed with SourceErr.
	Source    source.Source
	SourceErr error
	// Self is the gateway that asks, if one does. It knows its own problem even when the database will not store it.
	Self sink.Gateway
}

// Reader makes reports from the database and the queues. It keeps no counts, so they cannot differ from the ledger.
type Reader struct {
	Settings *config.Settings
	Store    *sink.Store
	// Patience is how long the database, and each queue, may take to answer at all.
	Patience time.Duration
}

// Depth says how much a report holds.
type Depth bool

// The depths.
const (
	Brief       Depth = false
	WithHistory Depth = true
)

// Read reports what it can. Its error, of the queues or the database, is among the report's problems.
func (r Reader) Read(ctx context.Context, subjects []Subject, depth Depth) (*Report, error) {
	report := &Report{Problems: []Finding{}, Feeds: make([]Feed, len(subjects))}
	failures := make([]error, len(subjects))
	var asking sync.WaitGroup
	for i, s := range subjects {
		report.Feeds[i] = Feed{Name: s.Feed.Name, Problems: []Finding{}, Warnings: []Finding{}, Notes: []string{}}
		asking.Go(func() { failures[i] = r.askQueue(ctx, s, &report.Feeds[i]) })
	}
	err := r.reach(ctx)
	asking.Wait()
	report.DatabaseUp = err == nil || errors.Is(err, sink.ErrNoTables)
	if err != nil {
		report.Problems = append(report.Problems, databaseFinding(err))
	}
	for i, s := range subjects {
		if err != nil {
			break
		}
		f := &report.Feeds[i]
		if err := r.readFeed(ctx, s, f, depth); err != nil {
			f.Problems, failures = append(f.Problems, databaseFinding(err)), append(failures, err)
		}
	}
	report.At = r.Store.Now()
	report.judge()
	return report, errors.Join(append(failures, err)...)
}

func (r Reader) reach(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, r.Patience)
	defer cancel()
	if err := r.Store.Check(ctx); err != nil {
		return fmt.Errorf("BUCKETGATE_DATABASE_URL (%s): %w", r.Settings.DatabaseURL, err)
	}
	return nil
}

func databaseFinding(err error) Finding {
	if errors.Is(err, sink.ErrNoTables) || errors.Is(err, sink.ErrUnknownFeed) {
		return notStarted.found("nothing has run here yet").because(spell.OneLine(err.Error()))
	}
	return databaseDown.found("the database cannot be read").because(spell.OneLine(err.Error()))
}

func (r Reader) askQueue(ctx context.Context, s Subject, f *Feed) error {
	backlog, err := source.Backlog{Unknown: true}, s.SourceErr
	if s.Source != nil {
		ctx, cancel := context.WithTimeout(ctx, r.Patience)
		defer cancel()
		backlog, err = s.Source.Backlog(ctx)
	}
	if s.Source != nil || err != nil {
		f.Queue = &Queue{Name: queues.Describe(s.Feed), Up: err == nil}
	}
	if f.missed = backlog.Missed; f.missed != "" {
		found := messagesLost.found("%s", f.missed)
		found.Party, found.Advice = producer, "Install the triggers again. What changed meanwhile will not arrive, so hold the warehouse against the table."
		f.Problems = append(f.Problems, found)
	}
	switch {
	case err != nil:
		f.Problems = append(f.Problems, queueDown.found("%s cannot be read", f.Queue.Name).because(spell.OneLine(err.Error())))
	case !backlog.Unknown && s.Feed.Source.Files == nil:
		f.Queue.Counted, f.Queue.Waiting, f.Queue.Unacknowledged = true, backlog.Waiting, backlog.Unacknowledged
	case s.Source == nil:
		f.Notes = append(f.Notes, "the lag is unknown here: that takes the feed's file, and in a gateway the loader role")
	case s.Feed.Source.Files == nil:
		f.Notes = append(f.Notes, "the lag is unknown: the queue does not tell")
	}
	return err
}

func (r Reader) readFeed(ctx context.Context, s Subject, f *Feed, depth Depth) error {
	status, err := r.Store.Status(ctx, f.Name)
	if err != nil {
		return err
	}
	f.FeedStatus = &status
	f.include(s.Self)
	f.diagnose(r.Store.Now())
	if err := r.readFreshness(ctx, s, f); err != nil {
		return err
	}
	if err := r.readWatch(ctx, f, depth); err != nil {
		return err
	}
	if s.Feed.Source.Files != nil && s.Source != nil {
		if err := r.surveyFiles(ctx, s, f); err != nil {
			return err
		}
	}
	if depth == WithHistory {
		f.History, err = r.readHistory(ctx, status)
	}
	return err
}

// include lets a gateway's own word stand in for what it has stored.
func (f *Feed) include(self sink.Gateway) {
	if i := slices.IndexFunc(f.Gateways, func(g sink.Gateway) bool { return g.Name == self.Name }); i >= 0 {
		f.Gateways[i].Problem, f.Gateways[i].Party = self.Problem, self.Party
	} else if self.Name != "" {
		self.FileVersion = f.Version
		f.Gateways = append(f.Gateways, self)
	}
}

func (r Reader) readFreshness(ctx context.Context, s Subject, f *Feed) error {
	latest, err := r.Store.Delivered(ctx, f.Name, 1)
	if len(latest) > 0 {
		newest := latest[len(latest)-1]
		f.DeliveredAt, f.DeliveredTo = newest.DeliveredAt, newest.Latest
	}
	f.Notes = append(f.Notes, loader.Limits(r.Settings, s.Feed, schema.BucketSize(f.SetBucketSize)).Notes(latest)...)
	return err
}

func (r Reader) surveyFiles(ctx context.Context, s Subject, f *Feed) error {
	known, err := r.Store.Files(ctx, f.Name)
	if err != nil {
		return err
	}
	f.Files = new(files.New(s.Feed, zap.NewNop()).Survey(known))
	for _, problem := range f.Files.Problems {
		f.Problems = append(f.Problems, fileUnreadable.found("a file cannot be read").quoting(problem))
	}
	return nil
}

func (r Reader) readHistory(ctx context.Context, status sink.FeedStatus) (*History, error) {
	h, now := &History{Rejects: []Reject{}}, r.Store.Now()
	fills, err := r.Store.Fills(ctx, status.Feed, now.Add(-slices.Max(throughputWindows)))
	if err == nil {
		h.Throughput = newThroughput(fills, now)
		h.Newest, err = r.Store.NewestBuckets(ctx, status.Feed, bucketsShown)
	}
	// Asking for no more than there are spares a search through other feeds' rejects.
	if wanted := min(status.Ledger.Rejected, rejectsShown); err == nil && wanted > 0 {
		var heads []sink.RejectHead
		heads, err = r.Store.NewestRejects(ctx, status.Feed, int(wanted), payloadShown)
		for _, head := range heads {
			h.Rejects = append(h.Rejects, newReject(head))
		}
	}
	if err != nil {
		return nil, fmt.Errorf("read the history of feed %s: %w", status.Feed, err)
	}
	return h, nil
}
