package e2e

import "testing"

func TestABatchLoadsAsOneUnit(t *testing.T) {
	const feed = `name: tills
source: {nats: {stream: TILLS, subject: tills}}
rows: lines
event_time: at
dedupe: {key: [id], within: 1h}
columns: {id: int, at: timestamp, sku: {type: text(1), from: lines}}
deliver:
  fact_line: {kind: fact, partition: day, columns: [id, sku]}
  fact_sale: {kind: fact, grain: message, columns: [id]}
`
	const rows = "SELECT COUNT(*), SUM(id), (SELECT COUNT(*) FROM fact_sale), (SELECT COUNT(*) FROM ctrl_reject) FROM fact_line"
	const first = `{"id":1,"at":"2026-03-01","lines":["a","b"]}`
	onEachDatabase(t, func(s *site) {
		s.archived()
		s.useFeed(feed)
		s.publish("tills", "["+first+`,{"id":2,"at":"2026-05-01","lines":["c"]},`+first+"]", "[]",
			`[{"id":10,"at":"2026-03-01","lines":["d"]},{"id":20,"at":"2026-03-01","lines":["long"]}]`)
		s.run("run", "--drain")
		s.expect(rows, "3 4 2 1")

		s.useFeed(s.edit(feed, "text(1)", "text(4)"))
		s.run("replay", "tills", "--all")
		s.expect(rows, "3 4 2 1")
		s.run("rejects", "replay", "tills")
		s.expect(rows, "5 34 4 0")
		s.run("verify")

		rebuilt := s.afterLoss()
		rebuilt.run("replay", "tills", "--all", "--missing")
		rebuilt.expect(rows, "5 34 4 0")
		rebuilt.run("verify")
	})
}
