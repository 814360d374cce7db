package storing

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bucketgate/bucketgate/schema/value"
	"github.com/bucketgate/bucketgate/sink"
	"github.com/bucketgate/bucketgate/sink/backup"
	"github.com/bucketgate/bucketgate/sink/clean"
	"github.com/bucketgate/bucketgate/sink/replay"
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
	"github.com/bucketgate/bucketgate/sink/target/fact"
	"github.com/bucketgate/bucketgate/sink/target/fact/timepart"
)

// BackupTests are the cases for backups of facts.
var BackupTests = rig.Tests{
	"slow backups hold up no publish":    slowBackups,
	"every type comes back":              everyTypeComesBack,
	"what is complete, and what changed": completeAndChanged,
	"late rows and wider columns":        lateRowsAndWiderColumns,
	"keep waits, and a restore stays":    keepAndBackups,
	"a restore says what it lacks":       staleBackup,
	"a retraction outlasts a restore":    retractionAndRestore,
	"a delivery during the read":         deliveryDuringBackup,
	"a damaged table is not backed up":   damagedTable,
	"a database that is set back":        setBack,
	"a bad backup changes nothing":       badBackups,
	"keep needs a whole backup":          keepNeedsProof,
	"a delivery after the proof":         deliveryAfterProof,
	"keep waits for a backup by hand":    keepAndBackupsByHand,
	"the gateways have one folder":       oneBackupFolder,
}

// proof returns a BackupProof that checks one file, in place of the backup folder.
func proof(g *rig.Gateway, f *rig.MemoryFile) timepart.BackupProof {
	return func(ctx context.Context, p timepart.Partition) error {
		current, err := backup.Check(ctx, g.Feed, p, *f.Committed)
		if err == nil && !current {
			return timepart.ErrChanged
		}
		return err
	}
}

// expectHeld runs a pass of upkeep, which must drop nothing and give the reason.
func expectHeld(g *rig.Gateway, proof timepart.BackupProof, reason string) {
	g.Helper()
	done, err := fact.Upkeep(g.Ctx, g.Feed, 0, proof)
	g.Must(err)
	g.Equal("dropped", done.Dropped, []string{})
	g.Mentions(strings.Join(done.Problems, "\n"), "cannot drop fact_day_20200301", reason)
}

func everyTypeComesBack(s *rig.Site) {
	g := s.Start(`
name: days
event_time: ts
columns: {ts: timestamp, t: text(20), i: int, b: bigint, d: "decimal(12,2)", wide: "decimal(30,4)", f: float, ok: bool, day: date, at: timestamp}
deliver:
  fact_day: {kind: fact, partition: day, columns: [t, i, b, d, wide, f, ok, day, at], dimensions: {dim_t: {key: [t]}}}`)
	g.Send(
		"2020-03-01 00:00:00|'; \"Müll\"\n|-2147483648|9223372036854775807|-0.01|12345678901234567890123456.7890|1e-200|true|0001-01-01|0001-01-01 00:00:00",
		"2020-03-01 23:59:59.999999|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL",
		"2020-03-01 23:59:59.999999|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL",
		"2020-03-02 00:00:00|next|0|0|0|0|0|false|2020-01-01|2020-01-01 00:00:00")
	g.Send("2020-03-01 12:00:00|x|0|9007199254740993|1234567890.10|0.5|0.1|false|9999-12-31|9999-11-29 23:59:59.000001")
	g.Finish()
	rows, f := s.Query("SELECT * FROM {fact_day}"), &rig.MemoryFile{}
	rig.BackUp(g, f, backup.RowCounts{Rows: 4})

	dropByHand(s, 1)
	s.Expect("SELECT t FROM {fact_day}", "next")
	rig.Restore(g, f, backup.RowCounts{Rows: 4})
	s.Expect("SELECT * FROM {fact_day}", rows...)
	g.Verify()

	s.Exec("UPDATE {fact_day} SET i = 5 WHERE t = 'x'")
	rig.Restore(g, f, backup.RowCounts{Rows: 4})
	s.Expect("SELECT * FROM {fact_day}", rows...)

	dropByHand(s, 1)
	s.Exec("DELETE FROM ctrl_partition WHERE partition_name = 'fact_day_20200301'")
	rig.Restore(g, f, backup.RowCounts{Rows: 4})
	s.Expect("SELECT * FROM {fact_day}", rows...)
	g.Verify()
}

func completeAndChanged(s *rig.Site) {
	g, f := s.Start(daysFeed("partition: day")), &rig.MemoryFile{}
	names := func() (names []string) {
		for _, p := range rig.CompletePartitions(g) {
			names = append(names, strings.TrimPrefix(p.Name, "fact_day_202003"))
		}
		return names
	}
	g.Send(slices.Concat(onDay(2, 1), onDay(3, 2))...)
	sendNow(g, 3)
	g.Deliver()
	g.Send(onDay(3, 4)...)
	s.Equal("complete", names(), []string{"02"})
	rig.BackUp(g, f, backup.RowCounts{Rows: 1})

	g.Send(slices.Concat(onDay(5, 5), []string{"2020-02-01 00:00:00|6|T"})...) // spans the day, and has no row in it
	g.Deliver()
	current, err := backup.Check(s.Ctx, g.Feed, rig.CompletePartitions(g)[1], *f.Committed)
	s.Must(err)
	s.Equal("up to date", current, true)
	g.Send(onDay(2, 7)...)
	g.Deliver()
	current, err = backup.Check(s.Ctx, g.Feed, rig.CompletePartitions(g)[1], *f.Committed)
	s.Must(err)
	s.Equal("up to date after a late row", current, false)
}

func lateRowsAndWiderColumns(s *rig.Site) {
	file := daysFeed("partition: day")
	g, f := s.Start(file), &rig.MemoryFile{}
	g.Send(onDay(1, 1)...)
	g.Send(onDay(1, 2)...)
	g.Finish()
	rig.BackUp(g, f, backup.RowCounts{Rows: 2})

	file = strings.NewReplacer("text(8)}", "text(9), tip: int}", "[n, till]", "[n, tip]").Replace(file)
	if s.Can(rig.WidenNumbers) {
		file = strings.Replace(file, "n: int", `n: "decimal(20,2)"`, 1)
	}
	g = s.Start(file)
	g.Send("2020-03-01 13:00:00|3|T3|9")
	g.Finish()
	s.Exec("DELETE FROM {fact_day} WHERE bucket_id = 1")
	rig.Restore(g, f, backup.RowCounts{Rows: 2})
	s.Expect("SELECT n, till, tip FROM {fact_day}", "1|T1|NULL", "2|T2|NULL", "3|NULL|9")
	g.Verify()
}

func keepAndBackups(s *rig.Site) {
	g, f := s.Start(daysFeed("partition: day, keep: 30d, backup: {every: 1h}")), &rig.MemoryFile{}
	day := []string{"fact_day_20200301"}
	g.Send(onDay(1, 1, 2)...)
	g.Finish()
	s.Equal("dropped before its backup", upkeepWith(g, proof(g, f)).Dropped, []string{})
	rig.BackUp(g, f, backup.RowCounts{Rows: 2})
	s.Equal("dropped", upkeepWith(g, proof(g, f)).Dropped, day)
	s.Must(clean.Prune(s.Ctx, g.Feed, rig.PruneAll))

	g.Send(onDay(1, 3)...)
	g.Finish()
	s.Equal("dropped before its late row's backup", upkeepWith(g, proof(g, f)).Dropped, []string{})
	rig.BackUp(g, f, backup.RowCounts{Rows: 3})
	s.Equal("dropped", upkeepWith(g, proof(g, f)).Dropped, day)

	rig.Restore(g, f, backup.RowCounts{Rows: 3})
	s.Equal("dropped while kept", upkeepWith(g, proof(g, f)).Dropped, []string{})
	s.Expect("SELECT n FROM {fact_day}", "1", "2", "3")
	s.Equal("up to date", rig.IsBackedUp(g, f), true)
	g.Verify()
	s.Exec("UPDATE ctrl_partition SET kept_until = ?", s.Instant(time.Now().Add(-time.Hour)))
	s.Equal("dropped", upkeepWith(g, proof(g, f)).Dropped, day)
	g.Verify()
}

func staleBackup(s *rig.Site) {
	g, f := s.Start(daysFeed("partition: day, keep: 30d")), &rig.MemoryFile{}
	g.Send(onDay(1, 1, 2)...)
	g.Deliver()
	rig.BackUp(g, f, backup.RowCounts{Rows: 2})
	g.Send(onDay(1, 3)...)
	g.Finish()
	later := &rig.MemoryFile{}
	rig.BackUp(g, later, backup.RowCounts{Rows: 3})
	s.Must(clean.Prune(s.Ctx, g.Feed, rig.PruneAll))
	runUpkeep(g)
	_, err := backup.Check(s.Ctx, g.Feed, rig.CompletePartitions(g)[0], *f.Committed)
	s.FailsWith(err, backup.ErrBehind)
	for range 2 {
		rig.Restore(g, f, backup.RowCounts{Rows: 2, Lacking: 1})
		s.Expect("SELECT n FROM {fact_day}", "1", "2")
		g.Verify()
	}
	rig.BackUp(g, f, backup.RowCounts{Rows: 2, Lacking: 1})
	s.Equal("up to date", rig.IsBackedUp(g, f), true)

	rig.Restore(g, later, backup.RowCounts{Rows: 3})
	_, err = backup.Check(s.Ctx, g.Feed, rig.CompletePartitions(g)[0], *f.Committed)
	s.FailsWith(err, backup.ErrBehind)
}

func keepNeedsProof(s *rig.Site) {
	g, f := s.Start(daysFeed("partition: day, keep: 30d, backup: {every: 1h}")), &rig.MemoryFile{}
	g.Send(onDay(1, 1, 2)...)
	g.Finish()
	rig.BackUp(g, f, backup.RowCounts{Rows: 2})
	damaged := *f.Committed
	damaged.Rows = func(yield func(value.Row, error) bool) { yield(nil, errors.New("a bad checksum")) }
	expectHeld(g, proof(g, &rig.MemoryFile{Committed: &damaged}), "a bad checksum")
	s.Expect("SELECT n FROM {fact_day}", "1", "2")
	s.Equal("dropped", upkeepWith(g, proof(g, f)).Dropped, []string{"fact_day_20200301"})
}

// deliveryAfterProof tests a late row that is backed up too, but to a file that the check before expiry has not seen.
func deliveryAfterProof(s *rig.Site) {
	g, f := s.Start(daysFeed("partition: day, keep: 30d, backup: {every: 1h}")), &rig.MemoryFile{}
	g.Send(onDay(1, 1)...)
	g.Finish()
	rig.BackUp(g, f, backup.RowCounts{Rows: 1})
	done := upkeepWith(g, func(ctx context.Context, p timepart.Partition) error {
		err := proof(g, f)(ctx, p)
		g.Send(onDay(1, 2)...)
		g.Finish()
		rig.BackUp(g, &rig.MemoryFile{}, backup.RowCounts{Rows: 2})
		return err
	})
	s.Equal("dropped", done.Dropped, []string{})
	s.Expect("SELECT n FROM {fact_day}", "1", "2")
}

func keepAndBackupsByHand(s *rig.Site) {
	g, f := s.Start(daysFeed("partition: day, keep: 30d")), &rig.MemoryFile{}
	g.Send(onDay(1, 1, 2)...)
	g.Deliver()
	rig.BackUp(g, f, backup.RowCounts{Rows: 2})
	g.Send(onDay(1, 3)...)
	g.Finish()
	expectHeld(g, nil, "bucketgate backup days")
	rig.BackUp(g, f, backup.RowCounts{Rows: 3})
	s.Equal("dropped", runUpkeep(g).Dropped, []string{"fact_day_20200301"})
	rig.Restore(g, f, backup.RowCounts{Rows: 3})
}

func oneBackupFolder(s *rig.Site) {
	g := s.Start(daysFeed("partition: day"))
	var none backup.Folder
	first, second := backup.Folder{ID: "A", Path: "/a"}, backup.Folder{ID: "B", Path: "/b"}
	for _, step := range []struct{ old, next, want backup.Folder }{
		{none, first, first}, {none, second, first}, {first, second, second}, {first, first, second},
	} {
		replaced, err := backup.ReplaceFolder(s.Ctx, g.Feed, step.old, step.next)
		s.Must(err)
		s.Equal("replaced", replaced, step.next == step.want)
		folder, err := backup.ReadFolder(s.Ctx, g.Feed)
		s.Must(err)
		s.Equal("the folder", folder, step.want)
	}
}

func retractionAndRestore(s *rig.Site) {
	g, f := s.Start(daysFeed("partition: day, keep: 30d")), &rig.MemoryFile{}
	retract := func(bucket int64) {
		_, err := replay.Retract(s.Ctx, g.Feed, bucket, g.OutputOf)
		s.Must(err)
		s.Equal("up to date after a retraction", rig.IsBackedUp(g, f), false)
		g.Verify()
	}
	g.Send(onDay(1, 1)...)
	g.Send(onDay(1, 2, 3)...)
	g.Send(onDay(1, 4)...)
	g.Finish()
	rig.BackUp(g, f, backup.RowCounts{Rows: 4})
	stale := *f
	runUpkeep(g)
	retract(1)
	retract(2) // of rows that are only in the backup
	s.Must(clean.Prune(s.Ctx, g.Feed, rig.PruneAll))
	runUpkeep(g)

	rig.BackUp(g, f, backup.RowCounts{Rows: 1, Void: 3})
	rig.Restore(g, &stale, backup.RowCounts{Rows: 1, Void: 3})
	rig.Restore(g, f, backup.RowCounts{Rows: 1})
	s.Expect("SELECT n FROM {fact_day}", "4")
	g.Verify()
}

func deliveryDuringBackup(s *rig.Site) {
	g := s.Start(daysFeed("partition: day"))
	g.Send(onDay(1, 1)...)
	g.Deliver()
	f := &rig.MemoryFile{AfterWrite: func() {
		g.Send(onDay(1, 2)...)
		g.Deliver()
	}}
	_, err := rig.TryBackup(g, f)
	s.FailsWith(err, timepart.ErrChanged)
	s.Equal("committed", f.Committed != nil, false)
	s.Expect("SELECT backed_up_as_of FROM ctrl_partition", rig.Null)
}

func damagedTable(s *rig.Site) {
	g, f := s.Start(daysFeed("partition: day")), &rig.MemoryFile{}
	g.Send(onDay(1, 1, 2)...)
	g.Deliver()
	s.Exec("DELETE FROM {fact_day} WHERE n = 1")
	_, err := rig.TryBackup(g, f)
	if err == nil || f.Committed != nil {
		s.Fatal("it was backed up")
	}
	s.Mentions(err.Error(), "has 1 rows of the partition, but should have 2", "restore fact_day_20200301")
}

func setBack(s *rig.Site) {
	g, f := s.Start(daysFeed("partition: day")), &rig.MemoryFile{}
	g.Send(onDay(1, 1)...)
	g.Deliver()
	listed := rig.CompletePartitions(g)[0]
	g.Send(onDay(1, 2)...)
	g.Deliver()
	rig.BackUp(g, f, backup.RowCounts{Rows: 2})
	_, err := backup.Check(s.Ctx, g.Feed, listed, *f.Committed) // another gateway was faster
	s.Must(err)

	s.Exec("UPDATE ctrl_partition SET changed_at = ?", s.Instant(listed.ChangedAt))
	s.Equal("up to date after a clock stepped back", rig.IsBackedUp(g, f), false)

	s.Exec("UPDATE ctrl_partition SET backed_up_as_of = NULL")
	_, err = backup.Check(s.Ctx, g.Feed, listed, *f.Committed)
	s.Mentions(fmt.Sprint(err), "changes that the database lacks")
}

func badBackups(s *rig.Site) {
	g, f := s.Start(daysFeed("partition: day")), &rig.MemoryFile{}
	g.Send(onDay(1, 1, 2)...)
	g.Deliver()
	rig.BackUp(g, f, backup.RowCounts{Rows: 2})
	s.Exec("UPDATE {fact_day} SET n = n + 10")
	breaksAtPass := func(pass int) func(*backup.Backup) {
		return func(b *backup.Backup) {
			b.Rows = func(yield func(value.Row, error) bool) {
				f.Committed.Rows(yield)
				if pass--; pass == 0 {
					yield(nil, errors.New("a bad checksum"))
				}
			}
		}
	}
	for _, bad := range []struct {
		reason string
		spoil  func(*backup.Backup)
	}{
		{"a bad checksum", breaksAtPass(1)},
		{"a bad checksum", breaksAtPass(2)},
		{"another warehouse", func(b *backup.Backup) { b.FeedCreatedAt = b.FeedCreatedAt.Add(time.Microsecond) }},
		{"no fact fact_other", func(b *backup.Backup) { b.Fact = "fact_other" }},
		{`no column that holds "m"`, func(b *backup.Backup) { b.Columns[1].Name = "m" }},
		{"the ledger does not know", func(b *backup.Backup) { b.Start = b.Start.Add(time.Hour) }},
	} {
		b := *f.Committed
		b.Columns = slices.Clone(b.Columns)
		bad.spoil(&b)
		_, err := backup.Restore(s.Ctx, g.Feed, b, time.Hour)
		if err == nil {
			s.Fatalf("restored despite %s", bad.reason)
		}
		s.Mentions(err.Error(), bad.reason)
		s.Expect("SELECT n FROM {fact_day}", "11", "12")
	}
}

// stalledFile stops at a backup's first row, as a slow disk does.
type stalledFile struct {
	rig.MemoryFile
	stall func()
}

func (f *stalledFile) Write(b backup.Backup) error {
	for _, err := range b.Rows {
		if err != nil {
			return err
		}
		f.stall()
	}
	return f.MemoryFile.Write(b)
}

func slowBackups(s *rig.Site) {
	const backups = 6
	underWay := 2 // the most that the default number of connections allows
	if s.Harness.Database.Connections == sink.MinConnections {
		underWay = 1
	}
	g := s.Start(rig.SalesColumns + `
deliver:
  out: {kind: publish, mq: {queue: OUT}, columns: [txn]}
  fact_day: {kind: fact, partition: day, columns: [txn]}`)
	g.Send("1|T|2020-03-01 12:00:00|1|1.25")
	g.Drain("fact_day")
	partition, out := rig.CompletePartitions(g)[0], rig.Receive(g, "out")

	ctx, cancel := context.WithTimeout(s.Ctx, rig.Deadline)
	defer cancel()
	stalled, published := make(chan struct{}, backups), make(chan struct{})
	var running sync.WaitGroup
	defer running.Wait()
	defer close(published)
	for range backups {
		running.Go(func() {
			file := &stalledFile{stall: func() { stalled <- struct{}{}; <-published }}
			if _, err := backup.Write(s.Ctx, g.Feed, partition, file, nil); err != nil {
				s.Error(err)
			}
		})
	}
	g.Eventually("backups are under way", func() bool { return len(stalled) >= underWay })
	_, _, err := g.Deliverer("out").DeliverNext(ctx)
	s.Must(err)
	s.Equal("published", out.Rows, []string{"1"})
}
