package sinktest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bucketgate/bucketgate/schema/value"
	"github.com/bucketgate/bucketgate/sink/backup"
	"github.com/bucketgate/bucketgate/sink/clean"
	"github.com/bucketgate/bucketgate/sink/replay"
	"github.com/bucketgate/bucketgate/sink/target/fact"
	"github.com/bucketgate/bucketgate/sink/target/fact/timepart"
)

var backupTests = tests{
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

// memoryFile is a backup file.
type memoryFile struct {
	written, committed *backup.Backup
	afterWrite         func()
}

func (f *memoryFile) Write(b backup.Backup) error {
	var packed []byte
	for row, err := range b.Rows {
		if err != nil {
			return err
		}
		packed = row.Pack(packed)
	}
	b.Rows = func(yield func(value.Row, error) bool) {
		row := make(value.Row, len(b.Columns))
		for rest := packed; len(rest) > 0; {
			if rest = row.Unpack(rest); !yield(row, nil) {
				return
			}
		}
	}
	if f.written = &b; f.afterWrite != nil {
		f.afterWrite()
	}
	return nil
}

func (f *memoryFile) Commit() error { f.committed = f.written; return nil }

func (g *gateway) completePartitions() []timepart.Partition {
	g.Helper()
	partitions, err := backup.CompletePartitions(g.ctx, g.feed, "fact_day")
	g.must(err)
	return partitions
}

// tryBackup backs up the first complete partition.
func (g *gateway) tryBackup(f *memoryFile) (backup.RowCounts, error) {
	return backup.Write(g.ctx, g.feed, g.completePartitions()[0], f, func() (*backup.Backup, error) { return f.committed, nil })
}

func (g *gateway) backUp(f *memoryFile, want backup.RowCounts) {
	g.Helper()
	done, err := g.tryBackup(f)
	g.must(err)
	g.equal("backed up", done, want)
	g.must(g.completePartitions()[0].RecordBackup(g.ctx, g.feed.Store, f.committed.ChangedAt, "a stamp"))
}

// proof has one file stand for the gateways' folder.
func (g *gateway) proof(f *memoryFile) timepart.BackupProof {
	return func(ctx context.Context, p timepart.Partition) error {
		current, err := backup.Check(ctx, g.feed, p, *f.committed)
		if err == nil && !current {
			return timepart.ErrChanged
		}
		return err
	}
}

// expectHeld makes a pass of upkeep, which must drop nothing and say why.
func (g *gateway) expectHeld(proof timepart.BackupProof, reason string) {
	g.Helper()
	done, err := fact.Upkeep(g.ctx, g.feed, 0, proof)
	g.must(err)
	g.equal("dropped", done.Dropped, []string{})
	g.mentions(strings.Join(done.Problems, "\n"), "cannot drop fact_day_20200301", reason)
}

func (g *gateway) restore(f *memoryFile, want backup.RowCounts) {
	g.Helper()
	done, err := backup.Restore(g.ctx, g.feed, *f.committed, time.Hour)
	g.must(err)
	g.equal("restored", done, want)
}

func (g *gateway) isBackedUp(f *memoryFile) bool {
	g.Helper()
	current, err := backup.Check(g.ctx, g.feed, g.completePartitions()[0], *f.committed)
	g.must(err)
	return current
}

func everyTypeComesBack(s *site) {
	g := s.start(`
name: days
event_time: ts
columns: {ts: timestamp, t: text(20), i: int, b: bigint, d: "decimal(12,2)", wide: "decimal(30,4)", f: float, ok: bool, day: date, at: timestamp}
deliver:
  fact_day: {kind: fact, partition: day, columns: [t, i, b, d, wide, f, ok, day, at], dimensions: {dim_t: {key: [t]}}}`)
	g.send(
		"2020-03-01 00:00:00|'; \"Müll\"\n|-2147483648|9223372036854775807|-0.01|12345678901234567890123456.7890|1e-200|true|0001-01-01|0001-01-01 00:00:00",
		"2020-03-01 23:59:59.999999|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL",
		"2020-03-01 23:59:59.999999|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL",
		"2020-03-02 00:00:00|next|0|0|0|0|0|false|2020-01-01|2020-01-01 00:00:00")
	g.send("2020-03-01 12:00:00|x|0|9007199254740993|1234567890.10|0.5|0.1|false|9999-12-31|9999-11-29 23:59:59.000001")
	g.finish()
	rows, f := s.query("SELECT * FROM {fact_day}"), &memoryFile{}
	g.backUp(f, backup.RowCounts{Rows: 4})

	s.dropByHand(1)
	s.expect("SELECT t FROM {fact_day}", "next")
	g.restore(f, backup.RowCounts{Rows: 4})
	s.expect("SELECT * FROM {fact_day}", rows...)
	g.verify()

	s.exec("UPDATE {fact_day} SET i = 5 WHERE t = 'x'")
	g.restore(f, backup.RowCounts{Rows: 4})
	s.expect("SELECT * FROM {fact_day}", rows...)

	s.dropByHand(1)
	s.exec("DELETE FROM ctrl_partition WHERE partition_name = 'fact_day_20200301'")
	g.restore(f, backup.RowCounts{Rows: 4})
	s.expect("SELECT * FROM {fact_day}", rows...)
	g.verify()
}

func completeAndChanged(s *site) {
	g, f := s.start(daysFeed("partition: day")), &memoryFile{}
	names := func() (names []string) {
		for _, p := range g.completePartitions() {
			names = append(names, strings.TrimPrefix(p.Name, "fact_day_202003"))
		}
		return names
	}
	g.send(slices.Concat(onDay(2, 1), onDay(3, 2))...)
	g.sendNow(3)
	g.deliver()
	g.send(onDay(3, 4)...)
	s.equal("complete", names(), []string{"02"})
	g.backUp(f, backup.RowCounts{Rows: 1})

	g.send(slices.Concat(onDay(5, 5), []string{"2020-02-01 00:00:00|6|T"})...) // spans the day, and has no row in it
	g.deliver()
	current, err := backup.Check(s.ctx, g.feed, g.completePartitions()[1], *f.committed)
	s.must(err)
	s.equal("up to date", current, true)
	g.send(onDay(2, 7)...)
	g.deliver()
	current, err = backup.Check(s.ctx, g.feed, g.completePartitions()[1], *f.committed)
	s.must(err)
	s.equal("up to date after a late row", current, false)
}

func lateRowsAndWiderColumns(s *site) {
	file := daysFeed("partition: day")
	g, f := s.start(file), &memoryFile{}
	g.send(onDay(1, 1)...)
	g.send(onDay(1, 2)...)
	g.finish()
	g.backUp(f, backup.RowCounts{Rows: 2})

	file = strings.NewReplacer("text(8)}", "text(9), tip: int}", "[n, till]", "[n, tip]").Replace(file)
	if s.can(WidenNumbers) {
		file = strings.Replace(file, "n: int", `n: "decimal(20,2)"`, 1)
	}
	g = s.start(file)
	g.send("2020-03-01 13:00:00|3|T3|9")
	g.finish()
	s.exec("DELETE FROM {fact_day} WHERE bucket_id = 1")
	g.restore(f, backup.RowCounts{Rows: 2})
	s.expect("SELECT n, till, tip FROM {fact_day}", "1|T1|NULL", "2|T2|NULL", "3|NULL|9")
	g.verify()
}

func keepAndBackups(s *site) {
	g, f := s.start(daysFeed("partition: day, keep: 30d, backup: {every: 1h}")), &memoryFile{}
	day := []string{"fact_day_20200301"}
	g.send(onDay(1, 1, 2)...)
	g.finish()
	s.equal("dropped before its backup", g.upkeepWith(g.proof(f)).Dropped, []string{})
	g.backUp(f, backup.RowCounts{Rows: 2})
	s.equal("dropped", g.upkeepWith(g.proof(f)).Dropped, day)
	s.must(clean.Prune(s.ctx, g.feed, pruneAll))

	g.send(onDay(1, 3)...)
	g.finish()
	s.equal("dropped before its late row's backup", g.upkeepWith(g.proof(f)).Dropped, []string{})
	g.backUp(f, backup.RowCounts{Rows: 3})
	s.equal("dropped", g.upkeepWith(g.proof(f)).Dropped, day)

	g.restore(f, backup.RowCounts{Rows: 3})
	s.equal("dropped while kept", g.upkeepWith(g.proof(f)).Dropped, []string{})
	s.expect("SELECT n FROM {fact_day}", "1", "2", "3")
	s.equal("up to date", g.isBackedUp(f), true)
	g.verify()
	s.exec("UPDATE ctrl_partition SET kept_until = ?", s.instant(time.Now().Add(-time.Hour)))
	s.equal("dropped", g.upkeepWith(g.proof(f)).Dropped, day)
	g.verify()
}

func staleBackup(s *site) {
	g, f := s.start(daysFeed("partition: day, keep: 30d")), &memoryFile{}
	g.send(onDay(1, 1, 2)...)
	g.deliver()
	g.backUp(f, backup.RowCounts{Rows: 2})
	g.send(onDay(1, 3)...)
	g.finish()
	later := &memoryFile{}
	g.backUp(later, backup.RowCounts{Rows: 3})
	s.must(clean.Prune(s.ctx, g.feed, pruneAll))
	g.upkeep()
	_, err := backup.Check(s.ctx, g.feed, g.completePartitions()[0], *f.committed)
	s.failsWith(err, backup.ErrBehind)
	for range 2 {
		g.restore(f, backup.RowCounts{Rows: 2, Lacking: 1})
		s.expect("SELECT n FROM {fact_day}", "1", "2")
		g.verify()
	}
	g.backUp(f, backup.RowCounts{Rows: 2, Lacking: 1})
	s.equal("up to date", g.isBackedUp(f), true)

	g.restore(later, backup.RowCounts{Rows: 3})
	_, err = backup.Check(s.ctx, g.feed, g.completePartitions()[0], *f.committed)
	s.failsWith(err, backup.ErrBehind)
}

func keepNeedsProof(s *site) {
	g, f := s.start(daysFeed("partition: day, keep: 30d, backup: {every: 1h}")), &memoryFile{}
	g.send(onDay(1, 1, 2)...)
	g.finish()
	g.backUp(f, backup.RowCounts{Rows: 2})
	damaged := *f.committed
	damaged.Rows = func(yield func(value.Row, error) bool) { yield(nil, errors.New("a bad checksum")) }
	g.expectHeld(g.proof(&memoryFile{committed: &damaged}), "a bad checksum")
	s.expect("SELECT n FROM {fact_day}", "1", "2")
	s.equal("dropped", g.upkeepWith(g.proof(f)).Dropped, []string{"fact_day_20200301"})
}

// deliveryAfterProof has the late row backed up too, but to a file that keep has not seen.
func deliveryAfterProof(s *site) {
	g, f := s.start(daysFeed("partition: day, keep: 30d, backup: {every: 1h}")), &memoryFile{}
	g.send(onDay(1, 1)...)
	g.finish()
	g.backUp(f, backup.RowCounts{Rows: 1})
	done := g.upkeepWith(func(ctx context.Context, p timepart.Partition) error {
		err := g.proof(f)(ctx, p)
		g.send(onDay(1, 2)...)
		g.finish()
		g.backUp(&memoryFile{}, backup.RowCounts{Rows: 2})
		return err
	})
	s.equal("dropped", done.Dropped, []string{})
	s.expect("SELECT n FROM {fact_day}", "1", "2")
}

func keepAndBackupsByHand(s *site) {
	g, f := s.start(daysFeed("partition: day, keep: 30d")), &memoryFile{}
	g.send(onDay(1, 1, 2)...)
	g.deliver()
	g.backUp(f, backup.RowCounts{Rows: 2})
	g.send(onDay(1, 3)...)
	g.finish()
	g.expectHeld(nil, "bucketgate backup days")
	g.backUp(f, backup.RowCounts{Rows: 3})
	s.equal("dropped", g.upkeep().Dropped, []string{"fact_day_20200301"})
	g.restore(f, backup.RowCounts{Rows: 3})
}

func oneBackupFolder(s *site) {
	g := s.start(daysFeed("partition: day"))
	var none backup.Folder
	first, second := backup.Folder{ID: "A", Path: "/a"}, backup.Folder{ID: "B", Path: "/b"}
	for _, step := range []struct{ old, next, want backup.Folder }{
		{none, first, first}, {none, second, first}, {first, second, second}, {first, first, second},
	} {
		replaced, err := backup.ReplaceFolder(s.ctx, g.feed, step.old, step.next)
		s.must(err)
		s.equal("replaced", replaced, step.next == step.want)
		folder, err := backup.ReadFolder(s.ctx, g.feed)
		s.must(err)
		s.equal("the folder", folder, step.want)
	}
}

func retractionAndRestore(s *site) {
	g, f := s.start(daysFeed("partition: day, keep: 30d")), &memoryFile{}
	retract := func(bucket int64) {
		_, err := replay.Retract(s.ctx, g.feed, bucket, g.outletOf)
		s.must(err)
		s.equal("up to date after a retraction", g.isBackedUp(f), false)
		g.verify()
	}
	g.send(onDay(1, 1)...)
	g.send(onDay(1, 2, 3)...)
	g.send(onDay(1, 4)...)
	g.finish()
	g.backUp(f, backup.RowCounts{Rows: 4})
	stale := *f
	g.upkeep()
	retract(1)
	retract(2) // of rows that are only in the backup
	s.must(clean.Prune(s.ctx, g.feed, pruneAll))
	g.upkeep()

	g.backUp(f, backup.RowCounts{Rows: 1, Void: 3})
	g.restore(&stale, backup.RowCounts{Rows: 1, Void: 3})
	g.restore(f, backup.RowCounts{Rows: 1})
	s.expect("SELECT n FROM {fact_day}", "4")
	g.verify()
}

func deliveryDuringBackup(s *site) {
	g := s.start(daysFeed("partition: day"))
	g.send(onDay(1, 1)...)
	g.deliver()
	f := &memoryFile{afterWrite: func() {
		g.send(onDay(1, 2)...)
		g.deliver()
	}}
	_, err := g.tryBackup(f)
	s.failsWith(err, timepart.ErrChanged)
	s.equal("committed", f.committed != nil, false)
	s.expect("SELECT backed_up_as_of FROM ctrl_partition", null)
}

func damagedTable(s *site) {
	g, f := s.start(daysFeed("partition: day")), &memoryFile{}
	g.send(onDay(1, 1, 2)...)
	g.deliver()
	s.exec("DELETE FROM {fact_day} WHERE n = 1")
	_, err := g.tryBackup(f)
	if err == nil || f.committed != nil {
		s.Fatal("it was backed up")
	}
	s.mentions(err.Error(), "has 1 rows of it, but should have 2", "restore fact_day_20200301")
}

func setBack(s *site) {
	g, f := s.start(daysFeed("partition: day")), &memoryFile{}
	g.send(onDay(1, 1)...)
	g.deliver()
	listed := g.completePartitions()[0]
	g.send(onDay(1, 2)...)
	g.deliver()
	g.backUp(f, backup.RowCounts{Rows: 2})
	_, err := backup.Check(s.ctx, g.feed, listed, *f.committed) // another gateway was faster
	s.must(err)

	s.exec("UPDATE ctrl_partition SET changed_at = ?", s.instant(listed.ChangedAt))
	s.equal("up to date after a clock stepped back", g.isBackedUp(f), false)

	s.exec("UPDATE ctrl_partition SET backed_up_as_of = NULL")
	_, err = backup.Check(s.ctx, g.feed, listed, *f.committed)
	s.mentions(fmt.Sprint(err), "changes that the database lacks")
}

func badBackups(s *site) {
	g, f := s.start(daysFeed("partition: day")), &memoryFile{}
	g.send(onDay(1, 1, 2)...)
	g.deliver()
	g.backUp(f, backup.RowCounts{Rows: 2})
	s.exec("UPDATE {fact_day} SET n = n + 10")
	breaksAtPass := func(pass int) func(*backup.Backup) {
		return func(b *backup.Backup) {
			b.Rows = func(yield func(value.Row, error) bool) {
				f.committed.Rows(yield)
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
		b := *f.committed
		b.Columns = slices.Clone(b.Columns)
		bad.spoil(&b)
		_, err := backup.Restore(s.ctx, g.feed, b, time.Hour)
		if err == nil {
			s.Fatalf("restored despite %s", bad.reason)
		}
		s.mentions(err.Error(), bad.reason)
		s.expect("SELECT n FROM {fact_day}", "11", "12")
	}
}
