package storing

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bucketgate/bucketgate/sink/backup"
	"github.com/bucketgate/bucketgate/sink/replay"
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
	"github.com/bucketgate/bucketgate/sink/target/fact/timepart"
)

// noon returns noon on the day that is days from today.
func noon(days int) time.Time {
	return time.Now().UTC().Truncate(24*time.Hour).Add(12*time.Hour).AddDate(0, 0, days)
}

// flood delivers one row on each of more days than a fact has room for. A row's number is its day's distance from
// today.
func flood(g *rig.Gateway, first, last int) {
	g.Helper()
	var rows []string
	for day := first; day <= last; day++ {
		rows = append(rows, fmt.Sprintf("%s|%d|T", noon(day).Format(rig.TimeLayout), day))
	}
	g.Send(rows...)
	g.Finish()
}

// factPartitions lists the fact's partitions in the database's catalog.
func factPartitions(s *rig.Site) []string {
	s.Helper()
	if !s.Dialect.Traits().PartitionsFacts {
		return s.Query("SELECT DISTINCT COALESCE(shared_name, partition_name) FROM ctrl_partition WHERE status = 'present'")
	}
	names, err := s.Dialect.Staging.Partitions(s.Ctx, s.DB, "fact_day")
	s.Must(err)
	return names
}

func expectAtMostPartitions(s *rig.Site, most int) {
	s.Helper()
	if names := factPartitions(s); len(names) > most {
		s.Fatalf("the fact has %d partitions, want at most %d", len(names), most)
	}
}

// backUpDay backs up the partition of one day.
func backUpDay(g *rig.Gateway, day int) *rig.MemoryFile {
	g.Helper()
	partitions, f := rig.CompletePartitions(g), &rig.MemoryFile{}
	i := slices.IndexFunc(partitions, func(p timepart.Partition) bool { return p.Name == noon(day).Format("fact_day_20060102") })
	if i < 0 {
		g.Fatalf("day %d has no partition of its own", day)
	}
	done, err := backup.Write(g.Ctx, g.Feed, partitions[i], f, nil)
	g.Must(err)
	g.Equal("backed up", done, backup.RowCounts{Rows: 1})
	return f
}

func keepInSharedPartitions(s *rig.Site) {
	g := s.Start(daysFeed("partition: day, keep: 100d"))
	flood(g, -1300, 0)
	expectAtMostPartitions(s, 55)
	f := backUpDay(g, -80)

	g = s.Start(daysFeed("partition: day, keep: 60d"))
	runUpkeep(g)
	s.Expect("SELECT n FROM {fact_day}", rig.Numbers(-60, 0)...)
	expectAtMostPartitions(s, 13)
	g.Verify()

	rig.Restore(g, f, backup.RowCounts{Rows: 1})
	g.Send(noon(-61).Format(rig.TimeLayout) + "|-61|T")
	g.Finish()
	s.Expect("SELECT n FROM {fact_day}", append(rig.Numbers(-61, 0), "-80")...)
	g.Verify()
	_, err := replay.Retract(s.Ctx, g.Feed, 1, g.OutputOf)
	s.Must(err)
	s.Expect("SELECT n FROM {fact_day}", "-61")
	g.Verify()
}

func sharedDroppedByHand(s *rig.Site) {
	if !s.Dialect.Traits().PartitionsFacts {
		s.Skip("a fact is one table")
	}
	g := s.Start(daysFeed("partition: day, keep: 100d"))
	flood(g, -1300, 0)
	f, month := backUpDay(g, -60), noon(-60).Format("fact_day_m200601")
	s.RunScript(s.Dialect.Facts.DropPartition("fact_day", month))
	s.Equal("missing", runUpkeep(g).Missing, []string{month})
	rig.Restore(g, f, backup.RowCounts{Rows: 1})
	s.Equal("missing", runUpkeep(g).Missing, []string{})
	s.Expect("SELECT COUNT(*) FROM ctrl_partition WHERE status = 'present' AND shared_name = '"+month+"'", "1")
	g.Mismatch("rows of bucket 1, but 1301")
}

func sharedIndexedOnce(s *rig.Site) {
	if !s.Dialect.Traits().IndexesPartitions {
		s.Skip("the whole fact is always indexed")
	}
	g := s.Start(daysFeed("partition: day, indexes: [n], index_when: complete, keep: 2000d"))
	flood(g, -1300, -2)
	all := slices.Sorted(slices.Values(factPartitions(s)))
	expectAtMostPartitions(s, 55)
	s.Equal("indexed by the pass", slices.Sorted(slices.Values(runUpkeep(g).Indexed)), all)
	s.Equal("indexed", indexed(s), all)
	s.Equal("indexed again", runUpkeep(g).Indexed, []string{})
}

// droppedDaysComeBack tests a dropped day, of another time zone, that spans the start of a month.
func droppedDaysComeBack(s *rig.Site) {
	file := daysFeed("partition: day, keep: 1d")
	g := s.Start("timezone: Asia/Kolkata\n" + file)
	lastOfMonth := -400 - noon(-400).Day()
	flood(g, lastOfMonth, lastOfMonth+2)
	runUpkeep(g)
	g = s.Start(file)
	flood(g, -1300, -10)
	expectAtMostPartitions(s, 55)
	s.Expect("SELECT n FROM {fact_day}", rig.Numbers(-1300, -10)...)
	runUpkeep(g)
	expectAtMostPartitions(s, 0)
	s.Expect("SELECT n FROM {fact_day}")
	g.Verify()
}

func factsWithOnePrefix(s *rig.Site) {
	if !s.Dialect.Traits().PartitionsFacts {
		s.Skip("a fact is one table")
	}
	g := s.Start(daysFeed("partition: day"))
	longer := s.Start(strings.NewReplacer("name: days", "name: eu", "fact_day", "fact_day_eu").Replace(daysFeed("partition: day")))
	longer.Send(onDay(1, 1)...)
	longer.Finish()
	s.RunScript(s.Dialect.Facts.DropPartition("fact_day_eu", "fact_day_eu_20200301"))
	tables, more, err := s.Dialect.Facts.Detached(s.Ctx, s.DB, "fact_day")
	s.Must(err)
	s.Equal("tables detached from the other fact", tables, []string{})
	s.Equal("more to come", more, false)
	g.Verify()
}
