package httpapi

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/sink"
)

// scrapeTimeout lets a scrape end well within Prometheus's own limit when the database or a queue hangs.
const scrapeTimeout = 3 * time.Second

// docs/commands.md lists these.
var (
	ready          = gauge("ready", "1 if /readyz reports no problem.")
	databaseUp     = gauge("database_up", "1 if the database answered this scrape.")
	queueUp        = gauge("queue_up", "1 if the feed's queue answered this scrape.", "feed")
	waiting        = gauge("queue_waiting_messages", "Messages that no gateway has taken yet.", "feed")
	unacknowledged = gauge("queue_unacknowledged_messages", "Messages that a gateway holds.", "feed")
	messages       = counter("messages_total", "Messages in the ledger, by what became of them.", "feed", "outcome")
	redelivered    = counter("redelivered_messages_total", "Resends by the queue that were skipped.", "feed")
	rows           = counter("rows_total", "Rows loaded into staging.", "feed")
	lastCommit     = gauge("last_commit_timestamp_seconds", "When the latest bucket was committed.", "feed")
	buckets        = gauge("buckets", "Buckets that are not deleted yet.", "feed", "status")
	gaps           = gauge("gaps", "Runs of messages that left the queue before they were read.", "feed")
	deliveredRows  = counter("deliverer_rows_total", "Rows that a deliverer has taken.", "feed", "deliverer")
	waitingBuckets = gauge("deliverer_waiting_buckets", "Buckets that a deliverer has not tried yet.", "feed", "deliverer")
	failingBuckets = gauge("deliverer_failed_buckets", "Buckets that a deliverer has failed on, and retries.", "feed", "deliverer")
)

// metric sends one value, with a value for each of its labels.
type metric func(to chan<- prometheus.Metric, value int64, labels ...string)

func gauge(name, help string, labels ...string) metric {
	return newMetric(prometheus.GaugeValue, name, help, labels)
}

func counter(name, help string, labels ...string) metric {
	return newMetric(prometheus.CounterValue, name, help, labels)
}

func newMetric(kind prometheus.ValueType, name, help string, labels []string) metric {
	desc := prometheus.NewDesc("bucketgate_"+name, help, labels, nil)
	return func(to chan<- prometheus.Metric, value int64, labels ...string) {
		to <- prometheus.MustNewConstMetric(desc, kind, float64(value), labels...)
	}
}

// collector keeps no counts: it reads the ledger at each scrape, so the two cannot differ.
type collector struct{ Gateway }

// Describe announces nothing, since what can be collected depends on who answers.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(to chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	var asking sync.WaitGroup
	for feed, src := range c.Sources {
		asking.Go(func() { collectQueue(ctx, to, feed, src) })
	}
	ready(to, oneIf(len(c.Problems()) == 0))
	databaseUp(to, oneIf(c.collectDatabase(ctx, to) == nil))
	asking.Wait()
}

func collectQueue(ctx context.Context, to chan<- prometheus.Metric, feed string, src source.Source) {
	backlog, err := src.Backlog(ctx)
	queueUp(to, oneIf(err == nil), feed)
	if err == nil && !backlog.Unknown {
		waiting(to, backlog.Waiting, feed)
		unacknowledged(to, backlog.Unacknowledged, feed)
	}
}

func (c collector) collectDatabase(ctx context.Context, to chan<- prometheus.Metric) error {
	for _, feed := range c.Feeds {
		status, err := c.Store.Status(ctx, feed.Name)
		if errors.Is(err, sink.ErrUnknownFeed) {
			continue // it is about to be registered
		}
		if err != nil {
			return err
		}
		collectFeed(to, status)
	}
	return nil
}

func collectFeed(to chan<- prometheus.Metric, status sink.FeedStatus) {
	feed, ledger := status.Feed, status.Ledger
	messages(to, ledger.Loaded, feed, "loaded")
	messages(to, ledger.Rejected, feed, "rejected")
	messages(to, ledger.Filtered, feed, "filtered")
	messages(to, ledger.Repeated, feed, "repeated")
	messages(to, ledger.Shed, feed, "shed")
	redelivered(to, ledger.Redelivered, feed)
	rows(to, ledger.Rows, feed)
	gaps(to, int64(len(status.Gaps)), feed)
	if !status.CommittedAt.IsZero() {
		lastCommit(to, status.CommittedAt.Unix(), feed)
	}
	for state, count := range status.Buckets {
		buckets(to, count, feed, string(state))
	}
	for _, d := range status.Deliverers {
		deliveredRows(to, d.Rows, feed, d.Name)
		waitingBuckets(to, d.Waiting, feed, d.Name)
		failingBuckets(to, d.Failed, feed, d.Name)
	}
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}
