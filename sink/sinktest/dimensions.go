package sinktest

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bucketgate/bucketgate/sink/deliver"
	"github.com/bucketgate/bucketgate/sink/migrate"
)

var dimensionTests = tests{
	"master data is overwritten by key":          overwrittenMasters,
	"a till moves north, south and north":        movingTill,
	"late versions":                              lateVersions,
	"placeholders are filled in":                 placeholders,
	"a change loses a tie":                       lostTie,
	"a fact waits for master data":               mastersFirst,
	"a failing dimension holds back its fact":    failingMaster,
	"feeds share a dimension":                    sharedDimension,
	"new members in opposite orders":             mastersInOppositeOrders,
	"wrong clocks":                               mastersWithWrongClocks,
	"an attribute is added":                      addedAttribute,
	"captured changes":                           capturedChanges,
	"a replay is harmless":                       harmlessReplay,
	"a replay corrects attributes":               correctedAttributes,
	"a replay corrects times":                    correctedTimes,
	"two facts describe one dimension":           twoFactsDescribe,
	"history cannot be switched":                 switchedHistory,
	"verify finds overlapping versions":          overlappingVersions,
	"neither bucket size nor order matters":      anyOrder,
	"the later of one instant wins":              laterWins,
	"a redelivery keeps its place in the source": redeliveredEvents,
	"sources that count anew":                    renumberedEvents,
	"a replayed reject keeps its place":          mendedEvent,
	"without event time the last message wins":   untimedEvents,
	"events without a place in the source":       unplacedEvents,
	"a retraction takes attributes back":         retractedAttributes,
	"a retraction settles ties anew":             retractedTies,
	"a retraction without event time":            retractedUntimed,
	"a retraction after an upgrade":              unloggedMembers,
	"a retraction after the log is pruned":       forgottenEvents,
	"a replay lets another bucket win":           replayedWinner,
}

// articlesFeed has master data and sales in one feed, and at one priority.
const articlesFeed = `
name: articles
event_time: ts
record_type: kind
columns: {kind: text(8), ts: timestamp, sku: text(16)}
records:
  price: {columns: {price: "decimal(12,2)"}}
  sale: {columns: {qty: int}}
deliver:
  fact_sold: {kind: fact, record: sale, columns: [qty], dimensions: {dim_article: {key: [sku], copy: [price]}}}
  dim_article: {kind: dimension, record: price, key: [sku], attributes: [price], history: true}
`

const (
	articleVersions = "SELECT sku, price, valid_from, valid_to FROM {dim_article} WHERE article_key <> 0"
	// soldAt gives each sale's quantity, the price that it copied, and that of the version which it joins.
	soldAt = "SELECT f.qty, f.price, d.price FROM {fact_sold} f JOIN {dim_article} d ON d.article_key = f.article_key"
)

func oClock(hour int) string { return fmt.Sprintf("2026-03-01 %02d:00:00", hour) }

func priced(sku string, hour int, price string) string {
	return fmt.Sprintf("price|%s|%s|%s|NULL", oClock(hour), sku, price)
}

func sold(sku string, hour, qty int) string {
	return fmt.Sprintf("sale|%s|%s|NULL|%d", oClock(hour), sku, qty)
}

// during spells a version. The current one is until 0.
func during(member string, from, until int) string {
	if until == 0 {
		return member + "|" + oClock(from) + "|" + null
	}
	return member + "|" + oClock(from) + "|" + oClock(until)
}

// deliverRows sends a bucket and delivers it.
func (g *gateway) deliverRows(rows ...string) {
	g.Helper()
	g.send(rows...)
	g.deliver()
}

func overwrittenMasters(s *site) {
	g := s.start(strings.Replace(articlesFeed, ", history: true", "", 1))
	g.deliverRows(priced("A", 1, "1"), priced("A", 2, "2"), priced(null, 2, "9"), sold("A", 3, 1), sold("B", 3, 2), sold(null, 3, 3))
	s.expect("SELECT sku, price, bg_as_of FROM {dim_article}", "NULL|NULL|NULL", "A|2|"+oClock(2), "B|NULL|NULL")
	keys := s.query("SELECT article_key, sku FROM {dim_article}")
	for range 2 {
		g.deliverRows(priced("A", 4, "4"), priced("B", 1, "5"))
	}
	g.send(priced("A", 3, "7"), sold("A", 5, 4))
	g.finish()
	s.expect("SELECT article_key, sku FROM {dim_article}", keys...)
	s.expect(soldAt, "1|2|4", "2|NULL|5", "3|NULL|NULL", "4|4|4")
}

// movingTill has the facts themselves carry the attribute.
func movingTill(s *site) {
	g := s.start(`
name: tills
event_time: ts
columns: {till: int, ts: timestamp, zone: text(8)}
deliver:
  fact_ring: {kind: fact, partition: day, dimensions: {dim_till: {key: [till], attributes: [zone], history: true, copy: [zone]}}}`)
	var together, versions, facts []string
	for i, zone := range []string{"north", "south", "north"} {
		hour := 1 + 2*i
		rings := func(till string) (rows []string) {
			for _, at := range []string{oClock(hour), oClock(hour + 1)} {
				rows = append(rows, till+"|"+at+"|"+zone)
				facts = append(facts, till+"|"+at+"|"+zone+"|"+oClock(hour))
			}
			versions = append(versions, during(till+"|"+zone, hour, []int{3, 5, 0}[i]))
			return rows
		}
		g.deliverRows(rings("9")...)
		together = append(together, rings("10")...)
	}
	g.send(together...)
	g.finish()
	s.expect("SELECT till, zone, valid_from, valid_to FROM {dim_till} WHERE till_key <> 0", versions...)
	s.expect("SELECT d.till, f.ts, f.zone, d.valid_from FROM {fact_ring} f JOIN {dim_till} d ON d.till_key = f.till_key AND d.zone = f.zone", facts...)
	s.exec("DELETE FROM {dim_till} WHERE zone = 'south'")
	s.mentions(strings.Join(g.mismatches(), "\n"), "dim_till has 2 versions that do not end")
}

func lateVersions(s *site) {
	g := s.start(articlesFeed)
	g.deliverRows(priced("A", 2, "1"), priced("A", 6, "1"), priced("A", 9, "3"), sold("A", 1, 1), sold("A", 5, 2), sold("A", 9, 3))
	s.expect(articleVersions, during("A|1", 2, 9), during("A|3", 9, 0))

	g.deliverRows(priced("A", 4, "2"), sold("A", 5, 4))
	s.expect(articleVersions, during("A|1", 2, 4), during("A|2", 4, 6), during("A|1", 6, 9), during("A|3", 9, 0))

	g.send(priced("A", 8, "3"), priced("A", 1, null), sold("A", 0, 5), sold("A", 8, 6))
	g.finish()
	s.expect(articleVersions, during("A|NULL", 1, 2), during("A|1", 2, 4), during("A|2", 4, 6), during("A|1", 6, 8), during("A|3", 8, 0))
	s.expect(soldAt, "1|1|1", "2|1|1", "3|3|3", "4|2|2", "5|NULL|NULL", "6|3|3")
}

func placeholders(s *site) {
	g := s.start(articlesFeed)
	g.deliverRows(sold("A", 5, 1), sold("B", 5, 2), sold(null, 5, 3))
	g.deliverRows(sold("A", 6, 4))
	s.expect(articleVersions, "A|NULL|NULL|NULL", "B|NULL|NULL|NULL")
	g.verify()
	g.send(priced("A", 1, "1"), priced("A", 4, "2"), priced("A", 7, "3"), priced("B", 8, "4"))
	g.finish()
	s.expect(articleVersions, during("A|1", 1, 4), during("A|2", 4, 7), during("A|3", 7, 0), during("B|4", 8, 0))
	s.expect(soldAt, "1|NULL|2", "2|NULL|4", "3|NULL|NULL", "4|NULL|2")
}

func lostTie(s *site) {
	g := s.start(articlesFeed)
	g.deliverRows(priced("A", 1, "2"), priced("A", 3, "1"), priced("A", 5, "2"), sold("A", 4, 1))
	g.deliverRows(priced("A", 3, "2"))
	s.expect(articleVersions, during("A|2", 1, 0), during("A|2", 3, 3))
	g.deliverRows(sold("A", 3, 2))
	g.verify()
	g.send(priced("A", 3, "3"))
	g.finish()
	s.expect(articleVersions, during("A|2", 1, 3), during("A|3", 3, 5), during("A|2", 5, 0))
	s.expect(soldAt, "1|1|3", "2|2|2")
}

func mastersFirst(s *site) {
	g := s.start(articlesFeed)
	g.send(priced("A", 1, "1"), sold("A", 2, 1))
	g.send(priced("A", 3, "2"))
	g.send(sold("A", 4, 2))
	s.equal("before the dimension", g.drain("fact_sold"), []int64{})
	g.deliverNext("dim_article")
	s.equal("behind the dimension", g.drain("fact_sold"), []int64{1})
	g.finish()
	s.expect(soldAt, "1|1|1", "2|2|2")
}

func failingMaster(s *site) {
	g := s.start(articlesFeed + "  fact_any: {kind: fact, priority: 1}")
	s.exec("CREATE UNIQUE INDEX obstacle ON {dim_article} (price)")
	g.send(priced("A", 1, "1"), sold("A", 2, 1))
	g.send(priced("A", 3, "2"), priced("B", 3, "2"))
	g.send(sold("A", 4, 2))
	g.deliverNext("dim_article")
	if failed := g.deliverNext("dim_article"); failed.Failure == nil {
		s.Fatalf("the delivery was %+v, want it to fail", failed)
	}
	s.exec("UPDATE ctrl_bucket_deliverer SET retry_at = ? WHERE status = 'failed'", s.instant(time.Now().Add(time.Hour)))
	s.equal("the dimension goes on", g.drain("dim_article"), []int64{3})
	s.equal("its fact stops", g.drain("fact_sold"), []int64{1})
	s.equal("another fact", g.drain("fact_any"), []int64{1, 2, 3})

	s.exec("DROP INDEX {obstacle}")
	s.must(deliver.RetryFailed(s.ctx, g.feed))
	g.finish()
	s.expect(soldAt, "1|1|1", "2|2|2")
}

const (
	pricesFeed = `
name: %s
event_time: ts
columns: {sku: text(16), ts: timestamp, price: "decimal(12,2)", title: text(8)}
deliver:
  dim_article: {kind: dimension, key: [sku], attributes: [title, price], history: true}`
	// tillsFeed declares what it cannot see, since no feed in its file gives the dimension attributes.
	tillsFeed = `
name: tills
event_time: ts
columns: {sku: text(16), ts: timestamp, qty: int}
deliver:
  fact_sold: {kind: fact, columns: [qty], dimensions: {dim_article: {key: [sku], history: true, copy: {price: "decimal(12,2)"}}}}`
)

func sharedDimension(s *site) {
	tills := s.start(tillsFeed)
	tills.deliverRows("A|" + oClock(2) + "|1")
	north, south := s.start(fmt.Sprintf(pricesFeed, "north")), s.start(fmt.Sprintf(pricesFeed, "south"))
	north.send("A|"+oClock(1)+"|1|rye", "A|"+oClock(5)+"|1|rye")
	south.send("A|"+oClock(1)+"|1|rye", "A|"+oClock(3)+"|2|rye")
	s.together(north.drainer("dim_article"), south.drainer("dim_article"))
	tills.send("A|" + oClock(4) + "|2")
	for _, g := range []*gateway{north, south, tills} {
		g.finish()
	}
	s.expect(articleVersions, during("A|1", 1, 3), during("A|2", 3, 5), during("A|1", 5, 0))
	s.expect(soldAt, "1|NULL|1", "2|2|2")
	s.expect("SELECT feed, row_count FROM ctrl_deliverer WHERE name = 'dim_article'", "north|2", "south|2")

	_, err := migrate.Register(s.ctx, tills.store, s.parse("name: f\ncolumns: {sku: text(16)}\ndeliver: {fact_sold: {kind: dimension, key: [sku]}}"))
	s.mentions(fmt.Sprint(err), "fact_sold", "a new name")
}

func mastersInOppositeOrders(s *site) {
	up, down := s.start(fmt.Sprintf(pricesFeed, "up")), s.start(fmt.Sprintf(pricesFeed, "down"))
	for bucket := range 3 {
		var rows []string
		for _, sku := range numbers(100*bucket+1, 100*bucket+100) {
			rows = append(rows, sku+"|"+oClock(1)+"|1|rye")
		}
		up.send(rows...)
		slices.Reverse(rows)
		down.send(rows...)
	}
	s.together(up.drainer("dim_article"), down.drainer("dim_article"))
	s.expect("SELECT COUNT(*), COUNT(DISTINCT sku) FROM {dim_article}", "301|300")
}

func mastersWithWrongClocks(s *site) {
	const past, future = "1970-01-01 00:00:00", "2099-12-31 23:59:59"
	g := s.start(articlesFeed)
	g.deliverRows("price|"+future+"|A|3|NULL", "price|"+past+"|A|1|NULL")
	g.send(priced("A", 1, "2"), sold("A", 2, 1), "sale|"+past+"|A|NULL|2", "sale|"+future+"|A|NULL|3")
	g.finish()
	s.expect(soldAt, "1|2|2", "2|1|1", "3|3|3")
}

func addedAttribute(s *site) {
	file := fmt.Sprintf(pricesFeed, "prices")
	s.start(strings.Replace(file, "[title, price]", "[price]", 1)).deliverRows("A|"+oClock(1)+"|1|rye", "A|"+oClock(2)+"|1|spelt")
	g := s.start(file)
	g.send("A|" + oClock(3) + "|1|rye")
	g.finish()
	s.expect("SELECT title, price, valid_from, valid_to FROM {dim_article} WHERE sku = 'A'", during("NULL|1", 1, 3), during("rye|1", 3, 0))
}

// capturedChanges has rows whose own time never moves, and whose values fall, so that only the order of the changes
// can give the right result. B has the same changes as A in one bucket, and C has them backwards.
func capturedChanges(s *site) {
	g := s.start(`
name: articles
event_time: made_at
columns: {made_at: timestamp, op: {type: text(6), from: $operation}, sku: text(16), price: "decimal(12,2)"}
deliver:
  dim_article: {kind: dimension, key: [sku], attributes: [price], history: true}
  dim_latest: {kind: dimension, key: [sku], attributes: [price]}`)
	changes := []struct {
		op          string
		price, hour int
	}{{"insert", 9, 1}, {"update", 8, 1}, {"delete", 8, 3}, {"insert", 7, 5}, {"delete", 7, 7}, {"insert", 6, 7}, {"update", 5, 9}, {"delete", 5, 9}}
	row := func(sku string, i int) string {
		return fmt.Sprintf("%s|%s|%s|%d|%s|%d", oClock(0), changes[i].op, sku, changes[i].price, oClock(changes[i].hour), i+1)
	}
	const latest = "SELECT price, deleted_at FROM {dim_latest} WHERE sku = 'A'"
	var together, versions, keys []string
	for i, change := range changes {
		g.deliverRows(row("A", i), row("C", len(changes)-1-i))
		together = append(together, row("B", i))
		if change.op == "delete" {
			s.expect(latest, fmt.Sprint(change.price, "|", oClock(change.hour)))
		} else {
			s.expect(latest, fmt.Sprint(change.price, "|", null))
		}
		keys = append(keys, s.query("SELECT latest_key FROM {dim_latest} WHERE sku = 'A'")...)
	}
	g.send(together...)
	g.finish()
	s.equal("surrogates of A", len(slices.Compact(keys)), 1)
	for _, sku := range []string{"A", "B", "C"} {
		s.expect(strings.Replace(latest, "'A'", "'"+sku+"'", 1), "5|"+oClock(9))
		versions = append(versions, during(sku+"|8|NULL", 1, 3), during(sku+"|8|"+oClock(3), 3, 5),
			during(sku+"|7|NULL", 5, 7), during(sku+"|6|NULL", 7, 9), during(sku+"|5|"+oClock(9), 9, 0))
	}
	s.expect("SELECT sku, price, deleted_at, valid_from, valid_to FROM {dim_article} WHERE article_key <> 0", versions...)

	tills := s.start(tillsFeed)
	tills.deliverRows("A|"+oClock(2)+"|1", "A|"+oClock(4)+"|2", "A|"+oClock(6)+"|3", "A|"+oClock(10)+"|4")
	s.expect(soldAt, "1|8|8", "2|8|8", "3|7|7", "4|5|5")
}

func switchedHistory(s *site) {
	_, err := migrate.Register(s.ctx, s.start(articlesFeed).store, s.parse(strings.Replace(articlesFeed, ", history: true", "", 1)))
	s.mentions(fmt.Sprint(err), "dim_article", "history: true", "a new name")
}

func overlappingVersions(s *site) {
	g := s.start(articlesFeed)
	g.deliverRows(priced("A", 1, "1"), priced("A", 3, "2"))
	s.exec("UPDATE {dim_article} SET valid_to = NULL")
	s.mentions(strings.Join(g.mismatches(), "\n"), "dim_article has 1 versions that do not end where the next begins")
}
