package postgres_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/postgres"
	"github.com/bucketgate/bucketgate/sink/sinktest"
)

// Queries of the fact would wait for a scan.
func TestHalvesAreAttachedWithoutAScan(t *testing.T) {
	t.Parallel()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	config, err := pgx.ParseConfig(sinktest.PostgresURL(t))
	must(err)
	proofs := 0
	config.RuntimeParams["client_min_messages"] = "debug1"
	config.OnNotice = func(_ *pgconn.PgConn, n *pgconn.Notice) {
		if strings.Contains(n.Message, "is implied by existing constraints") {
			proofs++
		}
	}
	conn, err := pgx.ConnectConfig(t.Context(), config)
	must(err)
	defer conn.Close(t.Context())
	d, err := postgres.Database.New("")
	must(err)

	for kind := schema.Text; kind <= schema.Timestamp; kind++ {
		key := dialect.Column{Name: `a "key"`, Type: schema.Type{Kind: kind, Length: 8, Precision: 8}}
		table := dialect.Table{Name: `it's "a" fact`, Columns: []dialect.Column{key}, ByHash: dialect.Hash{Column: key, Count: 2}}
		create, err := d.CreateTable(table)
		must(err)
		partition := table.ByHash.Partitions(table.Name)[0]
		proofs = 0
		for _, statement := range slices.Concat([]string{"BEGIN"}, create,
			d.Splitter().CreateHalves(partition), d.Splitter().Exchange(partition, time.Second), []string{"ROLLBACK"}) {
			_, err := conn.Exec(t.Context(), statement)
			must(err)
		}
		if proofs != 2 {
			t.Errorf("with a key of %s, %d of the two halves were spared a scan", key.Type, proofs)
		}
	}
}
