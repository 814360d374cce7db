package sinktest

import (
	"fmt"
	"strings"
	"time"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/clean"
	"github.com/bucketgate/bucketgate/sink/migrate"
	"github.com/bucketgate/bucketgate/sink/migrate/preflight"
	"github.com/bucketgate/bucketgate/sink/replay"
	"github.com/bucketgate/bucketgate/sink/target/fact"
	"github.com/bucketgate/bucketgate/sink/target/fact/maintenance"
	"github.com/bucketgate/bucketgate/sink/target/fact/timepart"
)

var storageTests = tests{
	"indexes follow the file":               indexesFollowTheFile,
	"an index too wide is refused":          wideIndex,
	"indexes wait for a complete partition": indexesWhenComplete,
	"keep drops old partitions":             keepDrops,
	"keep waits for undelivered buckets":    keepWaitsForBuckets,
	"keep gives way to a query":             keepGivesWay,
	"keep overtakes a delivery":             keepOvertakesDelivery,
	"a partition that somebody dropped":     droppedByHand,
	"a partition that somebody put back":    putBackByHand,
	"rows are counted in odd periods":       oddPeriods,
	"a hash is taken, or named as not":      hashEverywhere,
	"keep is exact in a shared partition":   keepInSharedPartitions,
	"a shared partition is dropped by hand": sharedDroppedByHand,
	"a shared partition is indexed once":    sharedIndexedOnce,
	"dropped days come back shared":         droppedDaysComeBack,
	"facts whose names share a prefix":      factsWithOnePrefix,
}

// daysFeed has a fact with the keys given, and rows such as onDay makes.
func daysFeed(keys string) string {
	return "name: days\nevent_time: ts\ncolumns: {ts: timestamp, n: int, till: text(8)}\ndeliver:\n" +
		"  fact_day: {kind: fact, columns: [n, till], " + keys + "}\n"
}

// onDay makes rows on a day of March 2020.
func onDay(day int, numbers ...int) (rows []string) {
	for _, n := range numbers {
		rows = append(rows, fmt.Sprintf("2020-03-%02d 12:00:00|%d|T%[2]d", day, n))
	}
	return rows
}

func (g *gateway) sendNow(n int) {
	g.send(fmt.Sprintf("%s|%d|T", time.Now().UTC().Format(timeLayout), n))
}

// upkeep makes a pass, and further ones while the database drops in the background. It returns the first.
func (g *gateway) upkeep() maintenance.Report {
	g.Helper()
	return g.upkeepWith(nil)
}

// upkeepWith is upkeep for a fact with scheduled backups.
func (g *gateway) upkeepWith(proof timepart.BackupProof) maintenance.Report {
	g.Helper()
	var passes []maintenance.Report
	g.eventually("partitions to be dropped", func() bool {
		done, err := fact.Upkeep(g.ctx, g.feed, 0, proof)
		g.must(err)
		g.equal("problems", done.Problems, []string{})
		passes = append(passes, done)
		return !done.More
	})
	return passes[0]
}

// indexed lists the tables that have an index on just the column n, by the database's own catalog.
func (s *site) indexed() []string {
	s.Helper()
	if !s.dialect.Traits().PartitionsFacts {
		return s.query(`SELECT tbl_name FROM sqlite_schema WHERE type = 'index' AND sql LIKE '%("n")'`)
	}
	return s.query("SELECT tablename FROM pg_catalog.pg_indexes WHERE indexdef LIKE '%(n)%'") // Db2's stand-in has it too
}

func indexesFollowTheFile(s *site) {
	g := s.start(daysFeed("partition: day"))
	g.send(onDay(1, 1)...)
	g.finish()
	s.equal("indexed", s.indexed(), []string{})

	file := daysFeed("partition: day, indexes: [[n], [till, ts]]")
	s.mentions(strings.Join(s.plan(g.store, file), "\n"), "CREATE INDEX")
	g = s.start(file)
	g.send(onDay(2, 2)...)
	g.finish()
	want := []string{"fact_day"}
	if s.dialect.Traits().IndexesPartitions {
		want = append(want, "fact_day_20200301", "fact_day_20200302")
	}
	s.equal("indexed", s.indexed(), want)
	s.equal("the plan for another order", s.plan(g.store, daysFeed("partition: day, indexes: [[till, ts], n]")), []string{})

	if s.can(WidenNumbers) {
		file = strings.Replace(file, "n: int", `n: "decimal(12,2)"`, 1)
		s.start(file)
		s.equal("indexed after widening", s.indexed(), want)
	}
	g = s.start(strings.Replace(file, "[n], ", "", 1))
	s.equal("indexed", s.indexed(), []string{})
	g.verify()
}

func wideIndex(s *site) {
	if s.dialect.Traits().SingleWriter {
		s.Skip("SQLite's keys have no limit")
	}
	store := s.open()
	s.must(migrate.Prepare(s.ctx, store))
	_, err := migrate.Register(s.ctx, store, s.parse(strings.Replace(daysFeed("indexes: [till]"), "text(8)", "text(4000)", 1)))
	s.refused(err, "an index of fact_day", "till", "shorter")
}

func (s *site) warnings(file string) string {
	s.Helper()
	_, warnings, err := preflight.Advice(s.harness.Database, s.url, s.parse(file), schema.Limits{}, 0)
	s.must(err)
	return strings.Join(warnings, "\n")
}

func indexesWhenComplete(s *site) {
	file := daysFeed("partition: day, indexes: [n], index_when: complete")
	g := s.start(file)
	g.send(append(onDay(1, 1), onDay(2, 2)...)...)
	g.sendNow(3)
	g.deliver()
	if !s.dialect.Traits().IndexesPartitions {
		s.mentions(s.warnings(file), "fact_day", "every delivery keeps")
		s.equal("indexed", s.indexed(), []string{"fact_day"})
		return
	}
	s.equal("warnings", s.warnings(file), "")
	s.equal("indexed", s.indexed(), []string{})
	g.send(onDay(2, 4)...)
	s.equal("indexed by the pass", g.upkeep().Indexed, []string{"fact_day_20200301"})
	g.deliver()
	g.upkeep()
	s.equal("indexed", s.indexed(), []string{"fact_day_20200301", "fact_day_20200302"})
	s.equal("indexed again", g.upkeep().Indexed, []string{})

	g = s.start(strings.Replace(file, "complete", "always", 1))
	s.equal("tables indexed, once each", len(s.indexed()), 4)
	g.verify()
}

func keepDrops(s *site) {
	g := s.start(daysFeed("partition: day, keep: 30d"))
	g.send(append(onDay(1, 1, 2), onDay(2, 3)...)...)
	g.send(onDay(1, 4)[0], time.Now().UTC().AddDate(0, 0, -29).Format(timeLayout)+"|5|T")
	g.finish()
	s.equal("dropped", g.upkeep().Dropped, []string{"fact_day_20200301", "fact_day_20200302"})
	s.expect("SELECT n FROM {fact_day}", "5")
	g.verify()

	// A late row is delivered like any other, and goes with the next pass. The log forgets its buckets meanwhile.
	s.must(clean.Prune(s.ctx, g.feed, pruneAll))
	g.verify()
	g.send(onDay(1, 6)...)
	g.finish()
	s.expect("SELECT n FROM {fact_day}", "5", "6")
	s.equal("dropped", g.upkeep().Dropped, []string{"fact_day_20200301"})
	s.expect("SELECT n FROM {fact_day}", "5")
	s.expect("SELECT bucket_id, row_count, dropped_count FROM ctrl_partition_bucket", "0|3|3", "0|1|1", "0|1|0", "3|1|1")
	g.verify()

	s.exec("DELETE FROM {fact_day}")
	g.mismatch("4 rows of buckets older than the log, but 5")
}

func keepWaitsForBuckets(s *site) {
	g := s.start(daysFeed("partition: day, keep: 1d"))
	g.send(append(onDay(1, 1), onDay(2, 2)...)...)
	g.deliver()
	g.send(onDay(2, 3)...)
	s.equal("dropped", g.upkeep().Dropped, []string{"fact_day_20200301"})
	s.expect("SELECT n FROM {fact_day}", "2")
}

func keepGivesWay(s *site) {
	if !s.dialect.Traits().IndexesPartitions {
		s.Skip("only on PostgreSQL does an ended query of an open transaction hold a table")
	}
	g := s.start(daysFeed("partition: day, keep: 1d"))
	g.send(append(onDay(1, 1), onDay(2, 2)...)...)
	g.deliver()
	commit, _ := s.begin("SELECT COUNT(*) FROM {fact_day}")
	s.equal("the pass", g.upkeep(), maintenance.Report{Blocked: []string{"fact_day_20200301"}})
	g.verify()
	s.must(commit())
	s.equal("partitions dropped", len(g.upkeep().Dropped), 2)
}

// keepOvertakesDelivery has the bucket loaded, and its partition found present, after keep has chosen to drop that.
func keepOvertakesDelivery(s *site) {
	if s.dialect.Traits().PartitionsFacts {
		s.Skip("the database itself refuses a row that has no partition")
	}
	file := daysFeed("partition: day")
	g := s.start(file)
	g.send(onDay(1, 1)...)
	g.deliver()
	g.send(onDay(1, 2)...)
	s.exec("CREATE TRIGGER overtake AFTER INSERT ON {fact_day} BEGIN UPDATE ctrl_partition SET status = 'dropped'; END")
	s.equal("left for another try", g.deliverNext("fact_day").Taken, true)
	s.expect("SELECT n FROM {fact_day}", "1")
	s.exec("DROP TRIGGER overtake")
	g.finish()
	s.expect("SELECT n FROM {fact_day}", "1", "2")
}

// dropByHand does to a day of March 2020 what an administrator might.
func (s *site) dropByHand(day int) {
	s.Helper()
	statements := s.dialect.Facts.DropPartition("fact_day", fmt.Sprintf("fact_day_202003%02d", day))
	if statements == nil {
		statements = []string{s.spell(fmt.Sprintf("DELETE FROM {fact_day} WHERE ts LIKE '2020-03-%02d%%'", day))}
	}
	s.runScript(statements)
}

func droppedByHand(s *site) {
	g := s.start(daysFeed("partition: day"))
	g.send(append(onDay(1, 1), onDay(2, 2)...)...)
	g.finish()
	s.dropByHand(1)
	if missing := g.upkeep().Missing; s.dialect.Traits().PartitionsFacts {
		s.equal("missing", missing, []string{"fact_day_20200301"})
	}
	g.mismatch("fact_day has 1 rows of bucket 1, but 2")
	g.send(onDay(1, 3)...)
	g.deliver()
	s.expect("SELECT n FROM {fact_day}", "2", "3")

	g = s.start(daysFeed("partition: day, keep: 1d"))
	s.dropByHand(2)
	g.upkeep()
	g.verify()
}

func putBackByHand(s *site) {
	if !s.dialect.Traits().IndexesPartitions {
		s.Skip("the statements are PostgreSQL's")
	}
	g := s.start(daysFeed("partition: day"))
	g.deliverNumbers(1, 2)
	s.exec("ALTER TABLE fact_day DETACH PARTITION fact_day_20200301")
	s.equal("missing", g.upkeep().Missing, []string{"fact_day_20200301"})
	s.exec("ALTER TABLE fact_day ATTACH PARTITION fact_day_20200301 FOR VALUES FROM ('2020-03-01Z') TO ('2020-03-02Z')")
	g.upkeep()
	g.deliverNumbers(3, 4)
	g.verify()

	s.exec("CREATE VIEW that_day AS SELECT * FROM fact_day_20200301")
	done, err := fact.Upkeep(s.ctx, s.start(daysFeed("partition: day, keep: 1d")).feed, 0, nil)
	s.must(err)
	s.mentions(strings.Join(done.Problems, "\n"), "cannot drop fact_day_20200301", "depend")
	g.verify()
}

// oddPeriods has a minute of UTC that a local midnight cuts in two: Monrovia's clocks were 44 minutes and 30 seconds behind.
func oddPeriods(s *site) {
	file := daysFeed("partition: day")
	g := s.start(file)
	g.send("1970-01-02T00:44:10Z|1|T", "1970-01-02T00:44:29Z|2|T", "1970-01-02T00:44:30Z|3|T", "1970-01-02T00:45:00Z|4|T", "1970-01-02T00:46:00Z|5|T")
	s.start("timezone: Africa/Monrovia\n" + file).finish()
	s.expect("SELECT starts_at, row_count FROM ctrl_partition_bucket", "1970-01-01 00:44:30|2", "1970-01-02 00:44:30|3")
}

func hashEverywhere(s *site) {
	file := daysFeed("partition: {hash: till, count: 3}, indexes: [n]")
	g := s.start(file)
	g.send(append(onDay(1, 1, 2, 3, 4, 5, 6), "2020-03-01 12:00:00|7|NULL")...)
	g.finish()
	g.deliverNumbers(8, 12)
	_, err := replay.Retract(s.ctx, g.feed, 2, g.outletOf)
	s.must(err)
	s.expect("SELECT n FROM {fact_day}", numbers(1, 7)...)
	if s.dialect.Splitter == nil {
		s.mentions(s.warnings(file), "fact_day", "no hash partitions", "single table")
		return
	}
	s.equal("warnings", s.warnings(file), "")
	s.equal("indexed", s.indexed(), []string{"fact_day", "fact_day_h3_0", "fact_day_h3_1", "fact_day_h3_2"})
	for _, changed := range []string{strings.Replace(file, "hash: till", "hash: n", 1), strings.Replace(file, "text(8)", "text(9)", 1), daysFeed("partition: day")} {
		_, err := migrate.Apply(s.ctx, g.store, s.parse(changed))
		s.refused(err, "the hash of till text(8)")
	}
}
