package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"modernc.org/sqlite"
)

// longSetBack is a set-back too long for gateways to repair by themselves.
const longSetBack = 20 * time.Second

// setBack replaces the database with an earlier copy, while the gateways are running or stopped. It then recovers as
// the manual says.
func (f *fault) setBack(ctx context.Context) error {
	if f.setup != embedded {
		defer pause(f.feedsNamed(captured)...)() // the application's own commits would go back too
	}
	if err := f.copyDatabase(ctx); err != nil {
		return fmt.Errorf("copy the database: %w", err)
	}
	if err := f.awaitLoads(ctx); err != nil {
		return err
	}
	if f.isLong(3) {
		sleep(ctx, longSetBack)
	}
	// Rows that export and publish have sent cannot be taken back. If they were loaded again, they would be sent again
	// with different ids.
	defer pause(f.feedsNamed(fanout)...)()
	if err := f.awaitAcknowledged(ctx, f.feedsNamed(fanout)); err != nil {
		return err
	}
	stopped := f.setup != embedded && pick(f.random, true, false) // the embedded queue would stop too
	if stopped {
		if err := f.stopGateways(); err != nil {
			return err
		}
	}
	for _, g := range f.members {
		g.mayBeRefused.Store(true)
	}
	struck, err := f.goBack(ctx)
	if err == nil {
		err = f.catchUp(ctx)
	}
	var ended []*gateway
	for _, g := range f.members {
		g.mayBeRefused.Store(false)
		if g.refused.Swap(false) || stopped {
			ended = append(ended, g)
		}
	}
	if err == nil && len(ended) > 0 {
		err = f.restartGateways(ctx, ended...)
	}
	return cmp.Or(err, struck)
}

// awaitLoads waits until every stream's feed has loaded some more.
func (f *fault) awaitLoads(ctx context.Context) error {
	want := map[*feed]int{}
	for _, feed := range f.streamed() {
		err := until(ctx, recoveryTime, func() (err error) {
			want[feed], err = f.loaded(ctx, feed)
			return err
		})
		if err != nil {
			return err
		}
	}
	for feed, before := range want {
		if err := until(ctx, recoveryTime, func() error { return f.checkLoaded(ctx, before+1, feed) }); err != nil {
			return fmt.Errorf("feed %s: %w", feed.name, err)
		}
	}
	return nil
}

func (f *fault) awaitAcknowledged(ctx context.Context, feeds []*feed) error {
	return until(ctx, recoveryTime, func() error {
		for _, feed := range feeds {
			info, err := feed.streamInfo(ctx)
			if err != nil {
				return err
			}
			if info.State.Msgs > 0 {
				return fmt.Errorf("work queue %s still has %d messages", feed.stream(), info.State.Msgs)
			}
		}
		return nil
	})
}

// goBack restores the copy. Its first result is errMissed if the ledger did not lose any messages.
func (f *fault) goBack(ctx context.Context) (struck, err error) {
	before, err := f.loaded(ctx, f.feeds...)
	if err != nil {
		return nil, err
	}
	if err := f.restoreDatabase(ctx); err != nil {
		return nil, fmt.Errorf("restore the database: %w", err)
	}
	after, err := f.count(ctx, "SELECT sum(message_count) FROM ctrl_feed")
	if err == nil && after >= before {
		struck = missed(fmt.Errorf("the ledger went from %d to %d messages", before, after))
	}
	return struck, err
}

// catchUp follows the manual's steps for a restored database, after a short delay, as an operator would.
func (f *fault) catchUp(ctx context.Context) error {
	f.last(ctx, 0, 4*time.Second)
	defer pause(f.feedsNamed(limits, workQueue, sharedLimits, sharedQueue, kept)...)() // a replay waits for whatever else is staged
	if f.hasSideFeeds {
		if err := f.command(ctx, "replay", "--all", "--missing"); err != nil {
			return err
		}
	}
	for _, feed := range f.streamed() {
		if err := f.command(ctx, "claim", feed.name); err != nil {
			return err
		}
	}
	return nil
}

// postgresFolders are PostgreSQL's data folder, and the tablespace that a fault can fill.
var postgresFolders = []string{"postgres", "tables"}

func (s *site) copyDatabase(ctx context.Context) error {
	if err := os.MkdirAll(s.path("copy"), 0o700); err != nil {
		return err
	}
	if s.setup == embedded {
		return s.copyPages(ctx, sqliteConn.NewBackup)
	}
	s.postgres.Stop()
	for _, folder := range postgresFolders {
		if err := runTool(ctx, "cp", "-a", s.path(folder), s.path("copy")); err != nil {
			return err
		}
	}
	return s.postgres.Restart(ctx)
}

func (s *site) restoreDatabase(ctx context.Context) error {
	defer os.RemoveAll(s.path("copy"))
	if s.setup == embedded {
		return s.copyPages(ctx, sqliteConn.NewRestore)
	}
	s.postgres.Stop()
	for _, folder := range postgresFolders {
		if err := replaceContents(ctx, s.path(folder), s.path("copy/"+folder)); err != nil {
			return err
		}
	}
	return s.postgres.Restart(ctx)
}

// replaceContents replaces a folder's contents with a copy of another's. It keeps the folder itself, which may be a
// mount point.
func replaceContents(ctx context.Context, folder, from string) error {
	old, _ := filepath.Glob(folder + "/*") // the patterns are well formed
	for _, path := range old {
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	entries, _ := filepath.Glob(from + "/*")
	if len(entries) == 0 {
		return nil
	}
	return runTool(ctx, "mv", append(entries, folder)...)
}

type sqliteConn interface {
	NewBackup(uri string) (*sqlite.Backup, error)
	NewRestore(uri string) (*sqlite.Backup, error)
}

// copyPages does what .backup and .restore do in SQLite's shell, which is safe beside other connections.
func (s *site) copyPages(ctx context.Context, begin func(sqliteConn, string) (*sqlite.Backup, error)) error {
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	return conn.Raw(func(driverConn any) error {
		pages, err := begin(driverConn.(sqliteConn), s.path("copy/warehouse.db"))
		if err != nil {
			return err
		}
		err = until(ctx, recoveryTime, func() error {
			_, err := pages.Step(-1)
			return err
		})
		return cmp.Or(err, pages.Finish())
	})
}
