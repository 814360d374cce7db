package main

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/bucketgate/bucketgate/scripts/internal/servers"
)

// auditRebuild replays the archive into an empty database, and audits that like the first. It takes only the three feeds
// that have the most kinds of deliverer, since the others would take minutes.
func (s *site) auditRebuild(ctx context.Context) (lost, duplicated int, err error) {
	rebuilt := &site{options: s.options, dir: s.path("rebuilt")}
	for _, f := range s.feedsNamed(fanout, captured, receipts) {
		rebuilt.feeds = append(rebuilt.feeds, f.withoutPublish())
	}
	if err := rebuilt.writeFeeds(); err != nil {
		return 0, 0, err
	}
	driver, address, url := "sqlite", rebuilt.path("warehouse.db"), "sqlite:"+rebuilt.path("warehouse.db")
	if s.setup != embedded {
		if _, err := s.db.ExecContext(ctx, "CREATE DATABASE rebuilt OWNER "+databaseUser); err != nil {
			return 0, 0, err
		}
		url = fmt.Sprintf("postgres://%s@%s/rebuilt?sslmode=disable", databaseUser, s.postgres.Address())
		driver, address = "pgx", url
	}
	g := servers.Gateway{Program: s.programs.gateway, Settings: []string{
		"FEEDS=" + rebuilt.path("feeds"), "DATA_DIR=" + rebuilt.dir, "DATABASE_URL=" + url, "ARCHIVE_DIR=" + s.path("archive"),
	}}
	if rebuilt.db, err = sql.Open(driver, address); err != nil {
		return 0, 0, err
	}
	defer rebuilt.db.Close()
	if err := rebuilt.makeOwnTables(ctx); err != nil {
		return 0, 0, err
	}
	if _, err := g.Output(ctx, "replay", "--all", "--missing"); err != nil {
		return 0, 0, err
	}
	return rebuilt.auditWarehouse(ctx, g, ", rebuilt")
}

// withoutPublish gives the feed as a rebuild takes it, which has no queue.
func (f *feed) withoutPublish() *feed {
	c := &feed{name: f.name, places: slices.DeleteFunc(slices.Clone(f.places), func(p place) bool { return p.name == publisher })}
	c.file, _, _ = strings.Cut(f.file, "  "+publisher+":")
	c.published.Store(f.published.Load())
	return c
}
