package loading

import (
	"strings"
	"time"

	"github.com/bucketgate/bucketgate/sink/clean"
	"github.com/bucketgate/bucketgate/sink/deliver"
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
)

// CleanerTests are the cases for the cleaner.
var CleanerTests = rig.Tests{
	"retention":                    retention,
	"a long reader blocks no load": longReader,
	"foreign rows are kept":        foreignRows,
	"the log is pruned":            prunedLog,
}

func retention(s *rig.Site) {
	g := s.Start(rig.SalesFeed)
	g.Load(rig.Sales(1, 1)...)
	g.Load(rig.Sales(2, 2)...)
	g.Deliver()
	s.Equal("dropped", g.CleanOnce(time.Hour).Dropped, []int64{})
	s.Exec("UPDATE ctrl_bucket SET delivered_at = ? WHERE bucket_id = 1", s.Instant(time.Now().Add(-2*time.Hour)))
	s.Eventually("the drop", func() bool { g.CleanOnce(time.Hour); return len(s.Partitions("sales")) < 2 })
	s.Equal("partitions", s.Partitions("sales"), []int64{2})
}

func longReader(s *rig.Site) {
	s.Need(rig.ReadDuringWrites)
	g := s.Start(rig.SalesFeed)
	g.Load(rig.Sales(1, 3)...)
	g.Deliver()
	reader, err := s.DB.Conn(s.Ctx)
	s.Must(err)
	defer reader.Close()
	// With a single writer, BEGIN would take the write lock. There the unfinished query is enough to keep a snapshot.
	if !s.Dialect.Traits().SingleWriter {
		tx, err := reader.BeginTx(s.Ctx, nil)
		s.Must(err)
		defer tx.Rollback() //nolint:errcheck // it only read
	}
	rows, err := reader.QueryContext(s.Ctx, s.Render("SELECT txn FROM "+s.Staging("sales", 1)))
	s.Must(err)
	defer rows.Close()
	s.Equal("the reader has a row", rows.Next(), true)

	var cleaning clean.Result
	s.Together(rig.Committer(g, g.Fill(rig.Sales(4, 6)...)), func() (err error) { cleaning, err = clean.Drop(s.Ctx, g.Feed, 0); return err })
	if len(cleaning.Dropped) == 0 && !cleaning.Blocked {
		s.Fatalf("the cleaner did not say why it dropped nothing: %+v", cleaning)
	}
	g.Load(rig.Sales(7, 9)...)
	g.Deliver()
	s.Must(rows.Err())
	s.Equal("facts", g.Status().Deliverers[0].Rows, int64(9))
}

func foreignRows(s *rig.Site) {
	g := s.Start(rig.SalesFeed)
	g.Load(rig.Sales(1, 1)...)
	g.Load(rig.Sales(2, 2)...)
	g.Deliver()
	s.Exec("INSERT INTO " + s.Staging("sales", 1) + " (bucket_id, txn) VALUES (1, 99)")
	s.Mentions(strings.Join(g.CleanOnce(0).Kept, "\n"), "bucket 1", "somebody else has added 1")
	s.Equal("kept anew", g.CleanOnce(0).Kept, []string{})
	g.Clean(1)
	s.Equal("kept buckets", len(g.Status().Kept), 1)
	g.Mismatch("bucket 1", "somebody else has added 1")

	g.Load(rig.Sales(3, 3)...)
	s.Exec("INSERT INTO " + s.Staging("sales", 3) + " (bucket_id, txn) VALUES (3, 99)")
	if g.DeliverNext("fact_sales").Failure == nil {
		s.Fatal("a foreign row was delivered")
	}
	for _, bucket := range []int64{1, 3} {
		s.Exec("DELETE FROM " + s.Staging("sales", bucket) + " WHERE txn = 99")
	}
	s.Must(deliver.RetryFailed(s.Ctx, g.Feed))
	g.ExpectSales(3)
}

func prunedLog(s *rig.Site) {
	g := s.Start(rig.SalesFeed)
	for first := 1; first <= 6; first += 2 {
		g.Load(rig.Sales(first, first+1)...)
	}
	g.Finish()
	g.Load(rig.Sales(7, 8)...)
	s.Must(clean.Prune(s.Ctx, g.Feed, clean.Retention{Log: time.Hour}))
	s.Expect("SELECT bucket_id FROM "+rig.TakenBuckets, "1", "2", "3", "4")
	for range 2 {
		s.Must(clean.Prune(s.Ctx, g.Feed, rig.PruneAll))
		s.Expect("SELECT bucket_id FROM "+rig.TakenBuckets, "4")
		s.Expect("SELECT DISTINCT bucket_id FROM ctrl_bucket_deliverer", "4")
		s.Expect("SELECT bucket_id, till, sales FROM {bg_part_till_hours}", "0|T0|3", "0|T1|3")
		g.Verify()
	}
	g.Load(rig.Sales(1, 8)...)
	g.ExpectSales(8)
	s.Exec("DELETE FROM {fact_sales} WHERE txn = 1")
	g.Mismatch("5 rows of buckets older than the log")
}
