package e2e

import (
	"path/filepath"
	"testing"
)

func TestAMessageWithoutItsRowsIsARejectUntilTheFeedIsCorrected(t *testing.T) {
	t.Parallel()
	const feed = `
name: receipts
source: {files: {path: '*.jsonl'}}
rows: lines
columns: {till: int, qty: {type: int, from: lines.qty}}
deliver: {fact_line: {kind: fact}}
`
	s := sqliteSite(t)
	s.useFeed(feed)
	file := s.write("day.jsonl", `{"till":1,"lines":[{"qty":2}]}`+"\n"+`{"till":2,"lines":[]}`+"\n"+`{"till":3,"items":[{"qty":5}]}`+"\n")
	s.start("load", "receipts", file).wait(0).expectOutput("3 messages = 2 loaded + 1 rejected")
	s.useFeed(s.edit(feed, "rows: lines", "rows: items", "lines.qty", "items.qty"))
	s.run("rejects", "replay", "receipts")
	s.expect("SELECT till, qty FROM fact_line ORDER BY till", "1 2, 3 5")
}

func TestAStoredFactWithoutAListGainsEveryColumn(t *testing.T) {
	const release = "testdata/stored/0.1.0"
	onEachDatabase(t, func(s *site) {
		s.openStored(release)
		// This is what the release made of fact_relayed: {kind: fact}.
		s.exec(`UPDATE ctrl_feed_version SET definition = REPLACE(definition, ', "columns": ["txn_id"]', '') WHERE feed = 'relayed'`)
		s.exec("ALTER TABLE fact_relayed DROP COLUMN txn_id")
		s.exec("DELETE FROM ctrl_column WHERE table_name = 'fact_relayed' AND column_name = 'txn_id'")

		s.amend(filepath.Join(release, "feeds", "relayed.yaml"), ", columns: [txn_id]", "")
		s.run("load", "relayed", s.write("more.jsonl", `{"txn_id":77}`+"\n"))
		s.expect("SELECT COUNT(*), COUNT(txn_id), MAX(txn_id) FROM fact_relayed", "11 1 77")
	})
}
