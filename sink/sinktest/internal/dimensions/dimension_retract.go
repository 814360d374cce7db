package dimensions

import (
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
)

const latestArticles = "SELECT sku, price FROM {dim_latest} WHERE latest_key <> 0"

func retractedAttributes(s *rig.Site) {
	g, sh := s.Start(rig.ArticlesFeed+latestPrices), new(rig.Shelf)
	first := sh.Load(g, rig.Numbered(1, rig.Priced("A", 1, "1"), rig.Priced("C", 1, "1"), rig.Priced("D", 1, "1"))...)
	bad := sh.Load(g, rig.Numbered(4, rig.Priced("A", 3, "90"), rig.Priced("B", 3, "90"), rig.Priced("C", 3, "90"), rig.Priced("D", 3, "90"))...)
	// A is late, and never wins while the bad bucket is there. D confirms the bad bucket's price.
	sh.Load(g, rig.Numbered(8, rig.Priced("A", 2, "2"), rig.Priced("C", 4, "4"), rig.Priced("D", 4, "90"), rig.Sold("A", 5, 1), rig.Sold("B", 5, 2))...)
	g.Finish()
	const keys = "SELECT latest_key, sku FROM {dim_latest}"
	keysBefore := s.Query(keys)

	g.Retract(bad)
	s.Expect(latestArticles, "A|2", "B|NULL", "C|4", "D|90")
	s.Expect(rig.ArticleVersions+" AND (valid_to IS NULL OR valid_to <> valid_from)", rig.During("A|1", 1, 2), rig.During("A|2", 2, 0),
		"B|NULL|NULL|NULL", rig.During("C|1", 1, 4), rig.During("C|4", 4, 0), rig.During("D|1", 1, 4), rig.During("D|90", 4, 0))
	s.Expect(rig.SoldAt, "1|2|2", "2|NULL|NULL")
	g.Verify()

	sh.Replay(g, bad, rig.Revive)
	g.Finish()
	g.Retract(first)
	s.Expect(latestArticles, "A|90", "B|90", "C|4", "D|90")
	s.Expect(keys, keysBefore...)
	g.Verify()
}

// retractedTies tests a retraction where a fact supplies the attributes, and the remaining events differ only in their
// order in the source.
func retractedTies(s *rig.Site) {
	g := s.Start(approvalsFeed)
	g.Load(states(rig.Receipt(2), "a", "approved"))
	g.Load(states(rig.Receipt(1), "a", "pending"))
	bad := g.Load(states(rig.Receipt(3), "a", "void")).ID
	g.Finish()
	g.Retract(bad)
	expectApproved(g, "a")
}

func retractedUntimed(s *rig.Site) {
	g := s.Start("name: states\ncolumns: {id: text(8), state: text(8)}\n" +
		"deliver: {dim_now: {kind: dimension, key: [id], attributes: [state]}}")
	g.Load(rig.Numbered(2, "a|approved|"+rig.OClock(1))...)
	g.Load(rig.Numbered(1, "a|pending|"+rig.OClock(2))...) // redelivered, and so loaded later
	g.Finish()
	g.ForgetLog()
	bad := g.Load(rig.Numbered(3, "a|void|"+rig.OClock(3))...).ID
	g.Finish()
	g.Retract(bad)
	s.Expect("SELECT id, state FROM {dim_now} WHERE now_key <> 0", "a|approved")
}

func replayedWinner(s *rig.Site) {
	g, sh := s.Start(rig.ArticlesFeed+latestPrices), new(rig.Shelf)
	sh.Load(g, rig.Numbered(1, rig.Priced("A", 2, "2"), rig.Priced("B", 2, "2"))...)
	id := sh.Load(g, rig.Numbered(3, rig.Priced("A", 3, "3"), rig.Priced("B", 3, "3"), rig.Priced("C", 3, "3"))...)
	g.Finish()
	sh.Buckets[id].Messages = rig.Numbered(3, rig.Priced("A", 1, "3"), rig.Priced("D", 3, "3"), rig.Priced("E", 3, "3"))
	sh.Replay(g, id)
	g.Finish()
	s.Expect(latestArticles, "A|2", "B|2", "C|NULL", "D|3", "E|3")
}

func forgottenEvents(s *rig.Site) {
	g := s.Start(rig.ArticlesFeed + latestPrices)
	g.Send(rig.Priced("A", 1, "1"), rig.Priced("B", 1, "1"))
	g.Send(rig.Priced("A", 3, "3"))
	g.Send(rig.Priced("A", 2, "2"))
	g.Finish()
	g.ForgetLog()
	s.Expect("SELECT sku, price FROM {bg_log_dim_latest}", "A|3", "B|1")
	s.Expect("SELECT COUNT(*) FROM {bg_log_dim_article}", "4")

	bad := g.Send(rig.Priced("A", 4, "90"), rig.Priced("B", 4, "90")).ID
	g.Finish()
	g.Retract(bad)
	s.Expect(latestArticles, "A|3", "B|1")
}

// unloggedMembers tests a dimension without history as release 0.1.0 left it, with no log.
func unloggedMembers(s *rig.Site) {
	g := s.Start(rig.ArticlesFeed + latestPrices)
	g.Send(rig.Priced("A", 1, "1"))
	old := g.Send(rig.Priced("B", 1, "90")).ID
	g.Finish()
	s.Exec("DROP TABLE {bg_log_dim_latest}")
	s.Exec("DELETE FROM ctrl_column WHERE table_name = 'bg_log_dim_latest'")
	s.Exec("UPDATE ctrl_format SET format_version = 1")

	g = s.Start(rig.ArticlesFeed + latestPrices)
	bad := g.Send(rig.Priced("A", 2, "90")).ID
	g.Finish()
	g.Retract(bad)
	g.Retract(old)
	s.Expect(latestArticles, "A|1", "B|NULL")
}
