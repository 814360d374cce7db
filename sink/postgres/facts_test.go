package postgres_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/bucketgate/bucketgate/schema/value"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/postgres"
	"github.com/bucketgate/bucketgate/sink/sinktest"
)

func mustFor(t *testing.T) func(error) {
	t.Helper()
	return func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
}

// New rows fill the room that retractions leave, so old pages come to hold buckets that are far apart.
func TestCoarseIndexOutlastsRetractions(t *testing.T) {
	t.Parallel()
	must := mustFor(t)
	conn, err := pgx.Connect(t.Context(), sinktest.PostgresURL(t))
	must(err)
	defer conn.Close(t.Context())
	d, err := postgres.Database.New("")
	must(err)
	table := dialect.Table{Name: "fact", Columns: []dialect.Column{{Name: dialect.BucketColumn, Type: value.Type{Kind: value.BigInt}}}}
	index, err := d.Facts.CreateIndex(table, "", dialect.FactIndex{Name: "coarse", Columns: []string{dialect.BucketColumn}, Coarse: true})
	must(err)
	for _, statement := range []string{
		"CREATE TABLE fact (bucket_id bigint, filler char(1000) DEFAULT '')",
		"INSERT INTO fact SELECT CASE WHEN n / 100 % 5 = 0 THEN 1000 ELSE n / 100 END FROM generate_series(0, 8999) n",
		index[0],
		"SET enable_seqscan = off",
	} {
		_, err := conn.Exec(t.Context(), statement)
		must(err)
	}
	var plans []struct {
		Plan struct {
			Read int `json:"Lossy Heap Blocks"`
		}
	}
	must(conn.QueryRow(t.Context(), "EXPLAIN (ANALYZE, FORMAT JSON) SELECT * FROM fact WHERE bucket_id = 88").Scan(&plans))
	if read := plans[0].Plan.Read; read == 0 || read > 2*128 {
		t.Errorf("%d pages were read for a bucket that lies in two ranges of 128 at most", read)
	}
}

// If attaching a half had to scan it, queries of the fact would wait meanwhile.
func TestHalvesAreAttachedWithoutAScan(t *testing.T) {
	t.Parallel()
	must := mustFor(t)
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

	for kind := value.Text; kind <= value.Timestamp; kind++ {
		key := dialect.Column{Name: `a "key"`, Type: value.Type{Kind: kind, Length: 8, Precision: 8}}
		table := dialect.Table{Name: `it's "a" fact`, Columns: []dialect.Column{key}, ByHash: dialect.Hash{Column: key, Count: 2}}
		create, err := d.CreateTable(table)
		must(err)
		partition := table.ByHash.Partitions(table.Name)[0]
		proofs = 0
		for _, statement := range slices.Concat([]string{"BEGIN"}, create,
			d.Splitter.CreateHalves(partition), d.Splitter.Exchange(partition, time.Second), []string{"ROLLBACK"}) {
			_, err := conn.Exec(t.Context(), statement)
			must(err)
		}
		if proofs != 2 {
			t.Errorf("with a key of %s, %d of the two halves were spared a scan", key.Type, proofs)
		}
	}
}
