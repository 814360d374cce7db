package sinktest

import (
	"strings"
	"time"

	"github.com/bucketgate/bucketgate/sink/clean"
	"github.com/bucketgate/bucketgate/sink/deliver"
)

var cleanerTests = tests{
	"retention":                    retention,
	"a long reader blocks no load": longReader,
	"foreign rows are kept":        foreignRows,
	"the log is pruned":            prunedLog,
}

func retention(s *site) {
	g := s.start(salesFeed)
	g.load(sales(1, 1)...)
	g.load(sales(2, 2)...)
	g.deliver()
	s.equal("dropped", g.cleanOnce(time.Hour).Dropped, []int64{})
	s.exec("UPDATE ctrl_bucket SET delivered_at = ? WHERE bucket_id = 1", s.instant(time.Now().Add(-2*time.Hour)))
	s.eventually("the drop", func() bool { g.cleanOnce(time.Hour); return len(s.partitions("sales")) < 2 })
	s.equal("partitions", s.partitions("sales"), []int64{2})
}

func longReader(s *site) {
	s.need(ReadDuringWrites)
	g := s.start(salesFeed)
	g.load(sales(1, 3)...)
	g.deliver()
	reader, err := s.db.Conn(s.ctx)
	s.must(err)
	defer reader.Close()
	// With a single writer, BEGIN would take its place. There the unfinished query alone holds a snapshot.
	if !s.dialect.Traits().SingleWriter {
		tx, err := reader.BeginTx(s.ctx, nil)
		s.must(err)
		defer tx.Rollback() //nolint:errcheck // it only read
	}
	rows, err := reader.QueryContext(s.ctx, s.spell("SELECT txn FROM "+s.staging("sales", 1)))
	s.must(err)
	defer rows.Close()
	s.equal("the reader has a row", rows.Next(), true)

	var cleaning clean.Result
	s.together(g.committer(g.fill(sales(4, 6)...)), func() (err error) { cleaning, err = clean.Drop(s.ctx, g.feed, 0); return err })
	if len(cleaning.Dropped) == 0 && !cleaning.Blocked {
		s.Fatalf("the cleaner did not say why it dropped nothing: %+v", cleaning)
	}
	g.load(sales(7, 9)...)
	g.deliver()
	s.must(rows.Err())
	s.equal("facts", g.status().Deliverers[0].Rows, int64(9))
}

func foreignRows(s *site) {
	g := s.start(salesFeed)
	g.load(sales(1, 1)...)
	g.load(sales(2, 2)...)
	g.deliver()
	s.exec("INSERT INTO " + s.staging("sales", 1) + " (bucket_id, txn) VALUES (1, 99)")
	s.mentions(strings.Join(g.cleanOnce(0).Kept, "\n"), "bucket 1", "somebody else has added 1")
	s.equal("kept anew", g.cleanOnce(0).Kept, []string{})
	g.clean(1)
	s.equal("kept buckets", len(g.status().Kept), 1)
	g.mismatch("bucket 1", "somebody else has added 1")

	g.load(sales(3, 3)...)
	s.exec("INSERT INTO " + s.staging("sales", 3) + " (bucket_id, txn) VALUES (3, 99)")
	if g.deliverNext("fact_sales").Failure == nil {
		s.Fatal("a foreign row was delivered")
	}
	for _, bucket := range []int64{1, 3} {
		s.exec("DELETE FROM " + s.staging("sales", bucket) + " WHERE txn = 99")
	}
	s.must(deliver.RetryFailed(s.ctx, g.feed))
	g.expectSales(3)
}

func prunedLog(s *site) {
	g := s.start(salesFeed)
	for first := 1; first <= 6; first += 2 {
		g.load(sales(first, first+1)...)
	}
	g.finish()
	g.load(sales(7, 8)...)
	s.must(clean.Prune(s.ctx, g.feed, clean.Retention{Log: time.Hour}))
	s.expect("SELECT bucket_id FROM "+takenBuckets, "1", "2", "3", "4")
	for range 2 {
		s.must(clean.Prune(s.ctx, g.feed, pruneAll))
		s.expect("SELECT bucket_id FROM "+takenBuckets, "4")
		s.expect("SELECT DISTINCT bucket_id FROM ctrl_bucket_deliverer", "4")
		s.expect("SELECT bucket_id, till, sales FROM {bg_part_till_hours}", "0|T0|3", "0|T1|3")
		g.verify()
	}
	g.load(sales(1, 8)...)
	g.expectSales(8)
	s.exec("DELETE FROM {fact_sales} WHERE txn = 1")
	g.mismatch("5 rows of buckets older than the log")
}
