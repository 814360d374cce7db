package sinktest

import (
	"strings"

	"github.com/bucketgate/bucketgate/bucketer"
)

// tamperings change a warehouse that has bucket 1 dropped, 2 delivered and 3 loaded.
var tamperings = map[string]struct{ statement, mismatch string }{
	"a fact deleted":       {"DELETE FROM {fact_sales} WHERE txn = 1", "fact_sales has 2 rows of bucket 1, but 3"},
	"a fact doubled":       {"INSERT INTO {fact_sales} SELECT * FROM {fact_sales} WHERE txn = 4", "4 rows of bucket 2, but 3"},
	"a fact of no bucket":  {"UPDATE {fact_sales} SET bucket_id = 77 WHERE txn = 4", "1 rows of bucket 77, but 0"},
	"a group deleted":      {"DELETE FROM {till_hours} WHERE till = 'T1'", "till_hours counts 3 rows, but 6"},
	"a sum changed":        {"UPDATE {till_hours} SET takings = 3.76 WHERE till = 'T1'", "till_hours has 1 groups"},
	"a sum emptied":        {"UPDATE {till_hours} SET units = NULL", "till_hours has 2 groups"},
	"a mean changed":       {"UPDATE {till_hours} SET mean_price = 9 WHERE till = 'T1'", "till_hours has 1 groups"},
	"units moved":          {"UPDATE {till_hours} SET units = CASE till WHEN 'T1' THEN 5 ELSE 7 END", "till_hours has 2 groups"},
	"a reject deleted":     {"DELETE FROM ctrl_reject", "bucket 1 has 1 rejects, but ctrl_reject holds 0"},
	"a bucket miscounted":  {"UPDATE ctrl_bucket SET loaded_count = 1 WHERE bucket_id = 1", "bucket 1 has 4 messages, but accounts for 2"},
	"a bucket forgotten":   {"DELETE FROM ctrl_bucket WHERE bucket_id = 1", "its buckets hold 6"},
	"totals changed":       {"UPDATE ctrl_feed SET loaded_count = 1", "do not balance"},
	"a delivery skipped":   {"UPDATE ctrl_bucket SET status = 'delivered' WHERE bucket_id = 3", "bucket 3 counts as delivered"},
	"a staged row deleted": {"DELETE FROM STAGED WHERE txn = 7", "somebody else has deleted"},
	"a partition unowned":  {"UPDATE ctrl_bucket SET status = 'deleted' WHERE bucket_id = 2", "no bucket owns"},
}

func verifyTests() tests {
	all := tests{}
	for name, tampering := range tamperings {
		all[name] = func(s *site) {
			g := s.start(salesFeed)
			g.load(append(sales(1, 3), message{receipt: receipt(100), reject: bucketer.Reject{Origin: "#100", Reason: "empty"}})...)
			g.finish()
			g.load(sales(4, 6)...)
			g.deliver()
			g.load(sales(7, 9)...)
			g.verify()
			s.exec(strings.Replace(tampering.statement, "STAGED", s.staging("sales", 3), 1))
			g.mismatch(tampering.mismatch)
		}
	}
	return all
}

func (g *gateway) mismatch(parts ...string) {
	g.Helper()
	g.mentions(strings.Join(g.mismatches(), "\n"), parts...)
}
