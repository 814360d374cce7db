package sinktest

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bucketgate/bucketgate/sink/backup"
	"github.com/bucketgate/bucketgate/sink/replay"
	"github.com/bucketgate/bucketgate/sink/target/fact/timepart"
)

// noon returns the middle of the day so many days from today.
func noon(days int) time.Time {
	return time.Now().UTC().Truncate(24*time.Hour).Add(12*time.Hour).AddDate(0, 0, days)
}

// flood delivers more days than a fact has room for: one row on each, with its distance from today as its number.
func (g *gateway) flood(first, last int) {
	g.Helper()
	var rows []string
	for day := first; day <= last; day++ {
		rows = append(rows, fmt.Sprintf("%s|%d|T", noon(day).Format(timeLayout), day))
	}
	g.send(rows...)
	g.finish()
}

// factPartitions lists those in the database's catalog.
func (s *site) factPartitions() []string {
	s.Helper()
	if !s.dialect.Traits().PartitionsFacts {
		return s.query("SELECT DISTINCT COALESCE(shared_name, partition_name) FROM ctrl_partition WHERE status = 'present'")
	}
	names, err := s.dialect.Staging.Partitions(s.ctx, s.db, "fact_day")
	s.must(err)
	return names
}

func (s *site) expectAtMostPartitions(most int) {
	s.Helper()
	if names := s.factPartitions(); len(names) > most {
		s.Fatalf("the fact has %d partitions, want at most %d", len(names), most)
	}
}

// backUpDay backs up the partition of one day.
func (g *gateway) backUpDay(day int) *memoryFile {
	g.Helper()
	partitions, f := g.completePartitions(), &memoryFile{}
	i := slices.IndexFunc(partitions, func(p timepart.Partition) bool { return p.Name == noon(day).Format("fact_day_20060102") })
	if i < 0 {
		g.Fatalf("day %d has no partition of its own", day)
	}
	done, err := backup.Write(g.ctx, g.feed, partitions[i], f, nil)
	g.must(err)
	g.equal("backed up", done, backup.RowCounts{Rows: 1})
	return f
}

func keepInSharedPartitions(s *site) {
	g := s.start(daysFeed("partition: day, keep: 100d"))
	g.flood(-1300, 0)
	s.expectAtMostPartitions(55)
	f := g.backUpDay(-80)

	g = s.start(daysFeed("partition: day, keep: 60d"))
	g.upkeep()
	s.expect("SELECT n FROM {fact_day}", numbers(-60, 0)...)
	s.expectAtMostPartitions(13)
	g.verify()

	g.restore(f, backup.RowCounts{Rows: 1})
	g.send(noon(-61).Format(timeLayout) + "|-61|T")
	g.finish()
	s.expect("SELECT n FROM {fact_day}", append(numbers(-61, 0), "-80")...)
	g.verify()
	_, err := replay.Retract(s.ctx, g.feed, 1, g.outletOf)
	s.must(err)
	s.expect("SELECT n FROM {fact_day}", "-61")
	g.verify()
}

func sharedDroppedByHand(s *site) {
	if !s.dialect.Traits().PartitionsFacts {
		s.Skip("a fact is one table")
	}
	g := s.start(daysFeed("partition: day, keep: 100d"))
	g.flood(-1300, 0)
	f, month := g.backUpDay(-60), noon(-60).Format("fact_day_m200601")
	s.runScript(s.dialect.Facts.DropPartition("fact_day", month))
	s.equal("missing", g.upkeep().Missing, []string{month})
	g.restore(f, backup.RowCounts{Rows: 1})
	s.equal("missing", g.upkeep().Missing, []string{})
	s.expect("SELECT COUNT(*) FROM ctrl_partition WHERE status = 'present' AND shared_name = '"+month+"'", "1")
	g.mismatch("rows of bucket 1, but 1301")
}

func sharedIndexedOnce(s *site) {
	if !s.dialect.Traits().IndexesPartitions {
		s.Skip("the whole fact is always indexed")
	}
	g := s.start(daysFeed("partition: day, indexes: [n], index_when: complete, keep: 2000d"))
	g.flood(-1300, -2)
	all := slices.Sorted(slices.Values(s.factPartitions()))
	s.expectAtMostPartitions(55)
	s.equal("indexed by the pass", slices.Sorted(slices.Values(g.upkeep().Indexed)), all)
	s.equal("indexed", s.indexed(), all)
	s.equal("indexed again", g.upkeep().Indexed, []string{})
}

// droppedDaysComeBack has a dropped day of another time zone across the start of a month.
func droppedDaysComeBack(s *site) {
	file := daysFeed("partition: day, keep: 1d")
	g := s.start("timezone: Asia/Kolkata\n" + file)
	lastOfMonth := -400 - noon(-400).Day()
	g.flood(lastOfMonth, lastOfMonth+2)
	g.upkeep()
	g = s.start(file)
	g.flood(-1300, -10)
	s.expectAtMostPartitions(55)
	s.expect("SELECT n FROM {fact_day}", numbers(-1300, -10)...)
	g.upkeep()
	s.expectAtMostPartitions(0)
	s.expect("SELECT n FROM {fact_day}")
	g.verify()
}

func factsWithOnePrefix(s *site) {
	if !s.dialect.Traits().PartitionsFacts {
		s.Skip("a fact is one table")
	}
	g := s.start(daysFeed("partition: day"))
	longer := s.start(strings.NewReplacer("name: days", "name: eu", "fact_day", "fact_day_eu").Replace(daysFeed("partition: day")))
	longer.send(onDay(1, 1)...)
	longer.finish()
	s.runScript(s.dialect.Facts.DropPartition("fact_day_eu", "fact_day_eu_20200301"))
	tables, more, err := s.dialect.Facts.Detached(s.ctx, s.db, "fact_day")
	s.must(err)
	s.equal("tables detached from the other fact", tables, []string{})
	s.equal("more to come", more, false)
	g.verify()
}
