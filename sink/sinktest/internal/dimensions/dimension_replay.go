package dimensions

import (
	"slices"

	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
)

const latestPrices = "  dim_latest: {kind: dimension, record: price, key: [sku], attributes: [price]}\n"

// shelvedPrices delivers two buckets, each with a price that ties with the other's, and returns a step that replays some of them.
func shelvedPrices(s *rig.Site) (sh *rig.Shelf, replay func(buckets ...int)) {
	g, sh := s.Start(rig.ArticlesFeed+latestPrices), new(rig.Shelf)
	ids := []int64{
		sh.Load(g, rig.Numbered(1, rig.Priced("A", 1, "1"), rig.Priced("A", 2, "2"), rig.Priced("A", 5, "4"), rig.Sold("A", 2, 1))...),
		sh.Load(g, rig.Numbered(5, rig.Priced("A", 5, "90"), rig.Sold("A", 6, 2))...),
	}
	g.Finish()
	return sh, func(buckets ...int) {
		s.Helper()
		for _, i := range buckets {
			sh.Replay(g, ids[i], rig.Revive)
			g.Finish()
		}
	}
}

func harmlessReplay(s *rig.Site) {
	_, replay := shelvedPrices(s)
	contents := func() []string {
		return slices.Concat(s.Query("SELECT * FROM {dim_article}"), s.Query("SELECT * FROM {bg_log_dim_article}"),
			s.Query("SELECT * FROM {dim_latest}"), s.Query(rig.SoldAt))
	}
	before := contents()
	for _, bucket := range []int{1, 0} {
		replay(bucket)
		s.Equal("after a replay", contents(), before)
	}
}

func correctedAttributes(s *rig.Site) {
	sh, replay := shelvedPrices(s)
	sh.Reread("|90|", "|9|")
	replay(1)
	s.Expect(rig.ArticleVersions, rig.During("A|1", 1, 2), rig.During("A|2", 2, 5), rig.During("A|9", 5, 0))
	s.Expect("SELECT price FROM {dim_latest} WHERE sku = 'A'", "9")
	s.Expect(rig.SoldAt, "1|2|2", "2|9|9")

	sh.Reread(rig.Priced("A", 5, "9"), rig.Priced("A", 3, "9")) // now the other bucket's event is the latest
	replay(1)
	s.Expect(rig.ArticleVersions, rig.During("A|1", 1, 2), rig.During("A|2", 2, 3), rig.During("A|9", 3, 5), rig.During("A|4", 5, 0))
	s.Expect("SELECT price FROM {dim_latest} WHERE sku = 'A'", "4")
}

// correctedTimes moves every event an hour on, so that the first lands on the start of a stored version.
func correctedTimes(s *rig.Site) {
	sh, replay := shelvedPrices(s)
	for hour := 6; hour > 0; hour-- {
		sh.Reread(rig.OClock(hour), rig.OClock(hour+1))
	}
	replay(0, 1)
	s.Expect(rig.ArticleVersions+" AND (valid_to IS NULL OR valid_to <> valid_from)", rig.During("A|1", 2, 3), rig.During("A|2", 3, 6), rig.During("A|90", 6, 0))
	s.Expect("SELECT price, bg_as_of FROM {dim_latest} WHERE sku = 'A'", "90|"+rig.OClock(6))
	s.Expect(rig.SoldAt, "1|2|2", "2|90|90")
}

// twoFactsDescribe tests one bucket that gives a dimension events through two deliverers, neither of which has all its
// rows.
func twoFactsDescribe(s *rig.Site) {
	const dimensions = "dimensions: {dim_now: {key: [till], attributes: [zone]}, dim_ever: {key: [till], attributes: [zone], history: true}}"
	g, sh := s.Start(`
name: tills
event_time: ts
record_type: kind
columns: {kind: text(8), ts: timestamp, till: text(8), zone: text(8)}
records:
  sale: {columns: {qty: int}}
  refund: {columns: {qty: int}}
deliver:
  fact_sale: {kind: fact, record: sale, `+dimensions+`}
  fact_refund: {kind: fact, record: refund, priority: 2, `+dimensions+`}`), new(rig.Shelf)
	expect := func() {
		s.Helper()
		g.Finish()
		s.Expect("SELECT till, zone FROM {dim_now} WHERE now_key <> 0", "A|south", "B|east", "C|west")
		s.Expect("SELECT till, zone, valid_from, valid_to FROM {dim_ever} WHERE ever_key <> 0",
			rig.During("A|north", 1, 2), rig.During("A|south", 2, 0), rig.During("B|east", 1, 0), rig.During("C|west", 1, 0))
	}
	bucket := sh.Load(g, rig.Numbered(1, "refund|"+rig.OClock(1)+"|A|north|1", "sale|"+rig.OClock(2)+"|A|south|1",
		"sale|"+rig.OClock(1)+"|B|east|1", "refund|"+rig.OClock(1)+"|C|west|1")...)
	expect()
	sh.Replay(g, bucket)
	expect()
}
