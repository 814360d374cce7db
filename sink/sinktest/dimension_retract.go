package sinktest

const latestArticles = "SELECT sku, price FROM {dim_latest} WHERE latest_key <> 0"

func retractedAttributes(s *site) {
	g, sh := s.start(articlesFeed+latestPrices), new(shelf)
	first := sh.load(g, numbered(1, priced("A", 1, "1"), priced("C", 1, "1"), priced("D", 1, "1"))...)
	bad := sh.load(g, numbered(4, priced("A", 3, "90"), priced("B", 3, "90"), priced("C", 3, "90"), priced("D", 3, "90"))...)
	// A is late, and never wins while the bad bucket is there. D confirms the bad bucket's price.
	sh.load(g, numbered(8, priced("A", 2, "2"), priced("C", 4, "4"), priced("D", 4, "90"), sold("A", 5, 1), sold("B", 5, 2))...)
	g.finish()
	const keys = "SELECT latest_key, sku FROM {dim_latest}"
	keysBefore := s.query(keys)

	g.retract(bad)
	s.expect(latestArticles, "A|2", "B|NULL", "C|4", "D|90")
	s.expect(articleVersions+" AND (valid_to IS NULL OR valid_to <> valid_from)", during("A|1", 1, 2), during("A|2", 2, 0),
		"B|NULL|NULL|NULL", during("C|1", 1, 4), during("C|4", 4, 0), during("D|1", 1, 4), during("D|90", 4, 0))
	s.expect(soldAt, "1|90|2", "2|90|NULL")
	g.verify()

	sh.replay(g, bad, revive)
	g.finish()
	g.retract(first)
	s.expect(latestArticles, "A|90", "B|90", "C|4", "D|90")
	s.expect(keys, keysBefore...)
	g.verify()
}

// retractedTies has attributes that a fact gives, and runners-up that only their order in the source tells apart.
func retractedTies(s *site) {
	g := s.start(approvalsFeed)
	g.load(states(receipt(2), "a", "approved"))
	g.load(states(receipt(1), "a", "pending"))
	bad := g.load(states(receipt(3), "a", "void")).ID
	g.finish()
	g.retract(bad)
	g.expectApproved("a")
}

func retractedUntimed(s *site) {
	g := s.start("name: states\ncolumns: {id: text(8), state: text(8)}\n" +
		"deliver: {dim_now: {kind: dimension, key: [id], attributes: [state]}}")
	g.load(numbered(2, "a|approved|"+oClock(1))...)
	g.load(numbered(1, "a|pending|"+oClock(2))...) // redelivered, and so loaded later
	g.finish()
	g.forgetLog()
	bad := g.load(numbered(3, "a|void|"+oClock(3))...).ID
	g.finish()
	g.retract(bad)
	s.expect("SELECT id, state FROM {dim_now} WHERE now_key <> 0", "a|approved")
}

func replayedWinner(s *site) {
	g, sh := s.start(articlesFeed+latestPrices), new(shelf)
	sh.load(g, numbered(1, priced("A", 2, "2"), priced("B", 2, "2"))...)
	id := sh.load(g, numbered(3, priced("A", 3, "3"), priced("B", 3, "3"), priced("C", 3, "3"))...)
	g.finish()
	sh.buckets[id].messages = numbered(3, priced("A", 1, "3"), priced("D", 3, "3"), priced("E", 3, "3"))
	sh.replay(g, id)
	g.finish()
	s.expect(latestArticles, "A|2", "B|2", "C|NULL", "D|3", "E|3")
}

func forgottenEvents(s *site) {
	g := s.start(articlesFeed + latestPrices)
	g.send(priced("A", 1, "1"), priced("B", 1, "1"))
	g.send(priced("A", 3, "3"))
	g.send(priced("A", 2, "2"))
	g.finish()
	g.forgetLog()
	s.expect("SELECT sku, price FROM {bg_log_dim_latest}", "A|3", "B|1")
	s.expect("SELECT COUNT(*) FROM {bg_log_dim_article}", "4")

	bad := g.send(priced("A", 4, "90"), priced("B", 4, "90")).ID
	g.finish()
	g.retract(bad)
	s.expect(latestArticles, "A|3", "B|1")
}

// unloggedMembers has a dimension without history as release 0.1.0 left it, with no log.
func unloggedMembers(s *site) {
	g := s.start(articlesFeed + latestPrices)
	g.send(priced("A", 1, "1"))
	old := g.send(priced("B", 1, "90")).ID
	g.finish()
	s.exec("DROP TABLE {bg_log_dim_latest}")
	s.exec("DELETE FROM ctrl_column WHERE table_name = 'bg_log_dim_latest'")
	s.exec("UPDATE ctrl_format SET format_version = 1")

	g = s.start(articlesFeed + latestPrices)
	bad := g.send(priced("A", 2, "90")).ID
	g.finish()
	g.retract(bad)
	g.retract(old)
	s.expect(latestArticles, "A|1", "B|NULL")
}
