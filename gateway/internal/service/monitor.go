package service

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/bucketgate/bucketgate/gateway/internal/config"
	"github.com/bucketgate/bucketgate/gateway/internal/loop"
	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink"
)

const (
	backlogTimeout = 2 * time.Second
	// recentDeliveries is how many delivered buckets the search for a size is shown at a time.
	recentDeliveries = 50
)

// monitor watches a feed from outside its loops, and reports the gateway to the database.
type monitor struct {
	*feedRunner
	taken   int64     // the ledger's messages and redeliveries, when last they changed
	movedAt time.Time // when they did, or the queue was last empty
}

func (m *monitor) run(ctx context.Context, ended <-chan struct{}) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-ended:
			cancel()
		case <-ctx.Done():
		}
	}()
	retrier := m.health.retrier("monitor")
	return retrier.Run(ctx, func(ctx context.Context) error {
		for {
			if err := m.runOnce(ctx); err != nil {
				return err
			}
			retrier.Working()
			if !loop.Sleep(ctx, sink.HeartbeatInterval) {
				return nil
			}
		}
	})
}

func (m *monitor) runOnce(ctx context.Context) error {
	if err := m.Store.Ping(ctx); err != nil {
		return err
	}
	status, err := m.Store.Status(ctx, m.file.Name)
	if err != nil {
		return err
	}
	if status.Version != m.stored.Version {
		return sink.ErrFeedChanged
	}
	report := sink.Gateway{Name: m.name, Roles: m.Settings.Roles.String()}
	if !m.following() {
		report.FileVersion = m.stored.Version
	}
	var stall string
	if m.Settings.Roles.Has(config.Loader) {
		sizing, auto := m.sizes.Current(schema.BucketSize(status.SetBucketSize))
		if auto {
			delivered, err := m.Store.Delivered(ctx, m.file.Name, recentDeliveries)
			if err != nil {
				return err
			}
			m.sizes.Delivered(delivered)
		}
		report.BucketSize, report.SizeOrigin = int64(sizing.Size), sizing.Origin
		stall = m.stall(ctx, status, sizing.MaxAge)
	}
	m.health.observe(stall, warehouseProblems(status, m.Store.Now()))
	report.Problem = strings.Join(m.health.own(), "; ")
	return m.Store.Report(ctx, m.file.Name, report)
}

// stall describes a backlog that no gateway has taken anything from for longer than a bucket may stay open.
func (m *monitor) stall(ctx context.Context, status sink.FeedStatus, maxAge time.Duration) string {
	ctx, cancel := context.WithTimeout(ctx, backlogTimeout)
	defer cancel()
	backlog, err := m.Sources[m.file.Name].Backlog(ctx)
	if err != nil {
		backlog = source.Backlog{} // the loader says what is wrong with the queue
	}
	lag, taken := backlog.Waiting+backlog.Unacknowledged, status.Ledger.Messages+status.Ledger.Redelivered
	if lag == 0 || taken != m.taken || m.movedAt.IsZero() {
		m.taken, m.movedAt = taken, time.Now()
	}
	if still := time.Since(m.movedAt); still > maxAge+stallTime {
		return fmt.Sprintf("the queue holds %d messages, %d of them handed out and not acknowledged, and none has been loaded for %s",
			lag, backlog.Unacknowledged, still.Round(time.Second))
	}
	return ""
}
