package delivering

import (
	"fmt"
	"strings"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
	"github.com/bucketgate/bucketgate/sink/status/verify"
	"github.com/bucketgate/bucketgate/sink/target/fact"
)

// tamperings are manual changes that verify must find, in a warehouse with bucket 1 dropped, 2 delivered and 3 loaded.
var tamperings = map[string]struct{ statement, mismatch string }{
	"a fact deleted":            {"DELETE FROM {fact_sales} WHERE txn = 1", "fact_sales has 2 rows of bucket 1, but 3"},
	"a fact doubled":            {"INSERT INTO {fact_sales} SELECT * FROM {fact_sales} WHERE txn = 4", "4 rows of bucket 2, but 3"},
	"a fact of no bucket":       {"UPDATE {fact_sales} SET bucket_id = 77 WHERE txn = 4", "1 rows of bucket 77, but 0"},
	"an amount changed":         {"UPDATE {fact_sales} SET price = 1.26 WHERE txn = 2", "fact_sales has 3.76 as the sum of price in bucket 1, but the messages had 3.75"},
	"a partial sum changed":     {"UPDATE {bg_part_till_hours} SET takings = 0 WHERE bucket_id = 2", "till_hours has 0.00 as the sum of takings in bucket 2"},
	"a group deleted":           {"DELETE FROM {till_hours} WHERE till = 'T1'", "till_hours counts 3 rows, but 6"},
	"a sum changed":             {"UPDATE {till_hours} SET takings = 3.76 WHERE till = 'T1'", "till_hours has 1 groups"},
	"a sum emptied":             {"UPDATE {till_hours} SET units = NULL", "till_hours has 2 groups"},
	"a mean changed":            {"UPDATE {till_hours} SET mean_price = 9 WHERE till = 'T1'", "till_hours has 1 groups"},
	"units moved":               {"UPDATE {till_hours} SET units = CASE till WHEN 'T1' THEN 5 ELSE 7 END", "till_hours has 2 groups"},
	"a reject deleted":          {"DELETE FROM ctrl_reject", "bucket 1 has 1 rejects, but ctrl_reject holds 0"},
	"a bucket miscounted":       {"UPDATE ctrl_bucket SET loaded_count = 1 WHERE bucket_id = 1", "bucket 1 has 4 messages, but accounts for 2"},
	"a bucket forgotten":        {"DELETE FROM ctrl_bucket WHERE bucket_id = 1", "its buckets hold 6"},
	"totals changed":            {"UPDATE ctrl_feed SET loaded_count = 1", "do not balance"},
	"a delivery skipped":        {"UPDATE ctrl_bucket SET status = 'delivered' WHERE bucket_id = 3", "bucket 3 counts as delivered"},
	"a delivery never assigned": {"DELETE FROM ctrl_bucket_deliverer WHERE bucket_id = 3", "fact_sales was never given 1 buckets, of which the first is 3"},
	"a staged row deleted":      {"DELETE FROM STAGED WHERE txn = 7", "somebody else has deleted"},
	"a partition unowned":       {"UPDATE ctrl_bucket SET status = 'deleted' WHERE bucket_id = 2", "no bucket owns"},
}

// VerifyTests returns the cases for verify.
func VerifyTests() rig.Tests {
	all := rig.Tests{
		"a deliverer is owed the buckets of its own time": owedBuckets,
		"sums follow filters, replays and expiry":         sumsFollowTheRows,
	}
	for name, tampering := range tamperings {
		all[name] = func(s *rig.Site) {
			g := s.Start(rig.SalesFeed)
			g.Load(append(rig.Sales(1, 3), rig.Message{Receipt: rig.Receipt(100), Reject: bucketer.Reject{Origin: "#100", Reason: "empty"}})...)
			g.Finish()
			g.Load(rig.Sales(4, 6)...)
			g.Deliver()
			g.Load(rig.Sales(7, 9)...)
			g.Verify()
			s.Exec(strings.Replace(tampering.statement, "STAGED", s.Staging("sales", 3), 1))
			g.Mismatch(tampering.mismatch)
		}
	}
	return all
}

// owedBuckets tests a deliverer that is added, removed and added again, so that it rightly lacks the buckets 1 and 3.
func owedBuckets(s *rig.Site) {
	const withCopy = rig.SalesFeed + rig.SalesCopy
	var g *rig.Gateway
	var ids []int64
	shelf := new(rig.Shelf)
	for i, file := range []string{rig.SalesFeed, withCopy, rig.SalesFeed, withCopy, withCopy + rig.SalesDays} {
		g = s.Start(file)
		ids = append(ids, shelf.Load(g, rig.Sales(i+1, i+1)...))
		g.Finish()
	}
	s.Expect("SELECT txn FROM {fact_copy}", "2", "4", "5")
	shelf.Replay(g, ids[0], rig.OnlyTillHours)
	g.Verify()
	g.Retract(ids[4])
	g.Finish()

	// If a deliverer never got a bucket, all the counts still agree, so verify must notice it separately.
	s.Exec("DELETE FROM {fact_copy} WHERE txn = 4")
	s.Exec("UPDATE ctrl_deliverer SET row_count = row_count - 1 WHERE name = 'fact_copy'")
	s.Exec("DELETE FROM ctrl_bucket_deliverer WHERE bucket_id = ? AND deliverer_id IN (SELECT deliverer_id FROM ctrl_deliverer WHERE name = 'fact_copy')", ids[3])
	s.Equal("mismatches", g.Mismatches(), []string{fmt.Sprint("fact_copy was never given 1 buckets, of which the first is ", ids[3])})
}

func sumsFollowTheRows(s *rig.Site) {
	const feed = rig.SalesColumns + `
deliver:
  fact_sales: {kind: fact, partition: day, keep: 30d, filter: qty > 1, columns: [txn, price]}
  till_hours: {kind: aggregate, every: hour, measures: {takings: sum(price)}}
`
	g, shelf := s.Start(feed), new(rig.Shelf)
	days := func(first, last int) verify.Result {
		date := func(day int) time.Time { return time.Date(2020, time.March, day, 0, 0, 0, 0, time.UTC) }
		result, err := verify.Days(s.Ctx, g.Store, "sales", date(first), date(last))
		s.Must(err)
		return result
	}
	first := shelf.Load(g, rig.Numbered(1, "1|T1|2020-03-01 10:00:00|2|1.25", "2|T1|2020-03-01 11:00:00|1|-7.00")...)
	shelf.Load(g, rig.Numbered(3, "3|T1|2020-03-02 10:00:00|2|0.10", "4|T1|2099-03-01 10:00:00|2|NULL")...)
	g.Finish()
	shelf.Reread("1.25", "2.50")
	shelf.Replay(g, first, rig.OnlyTillHours)
	g.Verify()
	g.Finish()

	s.Exec("UPDATE {fact_sales} SET price = 0.11 WHERE txn = 3")
	s.Equal("on the first day", days(1, 1).Mismatches, []string{})
	s.Mentions(fmt.Sprint(days(1, 2).Mismatches), "fact_sales has 0.11 as the sum of price")
	s.Exec("DELETE FROM ctrl_bucket_sum WHERE bucket_id = ?", first)
	s.Mentions(fmt.Sprint(days(1, 1).NotChecked), "1 bucket in fact_sales, loaded before those sums were kept")

	_, err := fact.Upkeep(s.Ctx, g.Feed, 0, nil)
	s.Must(err)
	g.Verify()
	s.Mentions(fmt.Sprint(days(2, 2).NotChecked), "1 bucket in fact_sales, from which some rows have expired")
	s.Exec("DELETE FROM {till_hours} WHERE takings = 0.10")
	s.Mentions(fmt.Sprint(days(2, 2).Mismatches), "till_hours has 1 groups")
}
