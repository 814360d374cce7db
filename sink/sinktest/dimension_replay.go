package sinktest

import "slices"

const latestPrices = "  dim_latest: {kind: dimension, record: price, key: [sku], attributes: [price]}\n"

// shelvedPrices delivers two buckets, each with a price that ties with the other's, and returns a step that replays some of them.
func shelvedPrices(s *site) (sh *shelf, replay func(buckets ...int)) {
	g, sh := s.start(articlesFeed+latestPrices), new(shelf)
	ids := []int64{
		sh.load(g, numbered(1, priced("A", 1, "1"), priced("A", 2, "2"), priced("A", 5, "4"), sold("A", 2, 1))...),
		sh.load(g, numbered(5, priced("A", 5, "90"), sold("A", 6, 2))...),
	}
	g.finish()
	return sh, func(buckets ...int) {
		s.Helper()
		for _, i := range buckets {
			sh.replay(g, ids[i], revive)
			g.finish()
		}
	}
}

func harmlessReplay(s *site) {
	_, replay := shelvedPrices(s)
	contents := func() []string {
		return slices.Concat(s.query("SELECT * FROM {dim_article}"), s.query("SELECT * FROM {bg_log_dim_article}"),
			s.query("SELECT * FROM {dim_latest}"), s.query(soldAt))
	}
	before := contents()
	for _, bucket := range []int{1, 0} {
		replay(bucket)
		s.equal("after a replay", contents(), before)
	}
}

func correctedAttributes(s *site) {
	sh, replay := shelvedPrices(s)
	sh.reread("|90|", "|9|")
	replay(1)
	s.expect(articleVersions, during("A|1", 1, 2), during("A|2", 2, 5), during("A|9", 5, 0))
	s.expect("SELECT price FROM {dim_latest} WHERE sku = 'A'", "9")
	s.expect(soldAt, "1|2|2", "2|9|9")

	sh.reread(priced("A", 5, "9"), priced("A", 3, "9")) // now the other bucket's event is the latest
	replay(1)
	s.expect(articleVersions, during("A|1", 1, 2), during("A|2", 2, 3), during("A|9", 3, 5), during("A|4", 5, 0))
	s.expect("SELECT price FROM {dim_latest} WHERE sku = 'A'", "4")
}

// correctedTimes moves every event an hour on, so that the first lands on the start of a stored version.
func correctedTimes(s *site) {
	sh, replay := shelvedPrices(s)
	for hour := 6; hour > 0; hour-- {
		sh.reread(oClock(hour), oClock(hour+1))
	}
	replay(0, 1)
	s.expect(articleVersions+" AND (valid_to IS NULL OR valid_to <> valid_from)", during("A|1", 2, 3), during("A|2", 3, 6), during("A|90", 6, 0))
	s.expect("SELECT price, bg_as_of FROM {dim_latest} WHERE sku = 'A'", "90|"+oClock(6))
	s.expect(soldAt, "1|2|2", "2|90|90")
}

// twoFactsDescribe has one bucket give a dimension events through two deliverers, neither of which has all its rows.
func twoFactsDescribe(s *site) {
	const dimensions = "dimensions: {dim_now: {key: [till], attributes: [zone]}, dim_ever: {key: [till], attributes: [zone], history: true}}"
	g, sh := s.start(`
name: tills
event_time: ts
record_type: kind
columns: {kind: text(8), ts: timestamp, till: text(8), zone: text(8)}
records:
  sale: {columns: {qty: int}}
  refund: {columns: {qty: int}}
deliver:
  fact_sale: {kind: fact, record: sale, `+dimensions+`}
  fact_refund: {kind: fact, record: refund, priority: 2, `+dimensions+`}`), new(shelf)
	expect := func() {
		s.Helper()
		g.finish()
		s.expect("SELECT till, zone FROM {dim_now} WHERE now_key <> 0", "A|south", "B|east", "C|west")
		s.expect("SELECT till, zone, valid_from, valid_to FROM {dim_ever} WHERE ever_key <> 0",
			during("A|north", 1, 2), during("A|south", 2, 0), during("B|east", 1, 0), during("C|west", 1, 0))
	}
	bucket := sh.load(g, numbered(1, "refund|"+oClock(1)+"|A|north|1", "sale|"+oClock(2)+"|A|south|1",
		"sale|"+oClock(1)+"|B|east|1", "refund|"+oClock(1)+"|C|west|1")...)
	expect()
	sh.replay(g, bucket)
	expect()
}
