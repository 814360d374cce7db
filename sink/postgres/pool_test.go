package postgres_test

import (
	"database/sql"
	"sync"
	"testing"

	"github.com/bucketgate/bucketgate/schema/feedfile/feedtest"
	"github.com/bucketgate/bucketgate/sink"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/migrate"
	"github.com/bucketgate/bucketgate/sink/postgres"
	"github.com/bucketgate/bucketgate/sink/sinktest"
)

func TestReadersOfALockedTableLeaveConnectionsForOthers(t *testing.T) {
	t.Parallel()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ctx, url := t.Context(), sinktest.PostgresURL(t)
	store, err := sink.Open(sink.WithConnections([]sink.Database{postgres.Database}, sink.MinConnections), url, sink.ReadWrite, feedtest.Parser)
	must(err)
	defer store.Close()
	must(migrate.Prepare(ctx, store))
	db, err := sql.Open("pgx", url)
	must(err)
	defer db.Close()
	lock, err := db.BeginTx(ctx, nil)
	must(err)
	_, err = lock.ExecContext(ctx, "LOCK TABLE ctrl_feed")
	must(err)

	var readers sync.WaitGroup
	for range sink.MinConnections {
		readers.Go(func() {
			if _, err := control.FeedNames(ctx, store); err != nil {
				t.Errorf("a reader gave up: %v", err)
			}
		})
	}
	defer readers.Wait()
	for waiting := 0; waiting < 2 && !t.Failed(); { // two connections are the whole share for reads
		must(lock.QueryRowContext(ctx, "SELECT COUNT(*) FROM pg_locks WHERE relation = 'ctrl_feed'::regclass AND NOT granted").Scan(&waiting))
	}
	must(store.Ping(ctx))
	must(lock.Rollback())
}
