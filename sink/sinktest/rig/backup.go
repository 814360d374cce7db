package rig

import (
	"time"

	"github.com/bucketgate/bucketgate/schema/value"
	"github.com/bucketgate/bucketgate/sink/backup"
	"github.com/bucketgate/bucketgate/sink/target/fact/timepart"
)

// MemoryFile is a backup.File in memory.
type MemoryFile struct {
	written, Committed *backup.Backup
	AfterWrite         func()
}

// Write keeps a copy of the rows, and then calls AfterWrite.
func (f *MemoryFile) Write(b backup.Backup) error {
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
	if f.written = &b; f.AfterWrite != nil {
		f.AfterWrite()
	}
	return nil
}

// Commit makes what was written the file's content.
func (f *MemoryFile) Commit() error { f.Committed = f.written; return nil }

// CompletePartitions lists the partitions of fact_day that can be backed up.
func CompletePartitions(g *Gateway) []timepart.Partition {
	g.Helper()
	partitions, err := backup.CompletePartitions(g.Ctx, g.Feed, "fact_day")
	g.Must(err)
	return partitions
}

// TryBackup backs up the first complete partition.
func TryBackup(g *Gateway, f *MemoryFile) (backup.RowCounts, error) {
	return backup.Write(g.Ctx, g.Feed, CompletePartitions(g)[0], f, func() (*backup.Backup, error) { return f.Committed, nil })
}

// BackUp is TryBackup for a backup that must succeed. It also records the backup.
func BackUp(g *Gateway, f *MemoryFile, want backup.RowCounts) {
	g.Helper()
	done, err := TryBackup(g, f)
	g.Must(err)
	g.Equal("backed up", done, want)
	g.Must(CompletePartitions(g)[0].RecordBackup(g.Ctx, g.Feed.Store, f.Committed.ChangedAt, "a stamp"))
}

// Restore restores a backup, and checks how many rows came back.
func Restore(g *Gateway, f *MemoryFile, want backup.RowCounts) {
	g.Helper()
	done, err := backup.Restore(g.Ctx, g.Feed, *f.Committed, time.Hour)
	g.Must(err)
	g.Equal("restored", done, want)
}

// IsBackedUp reports whether the file is a current backup of the first complete partition.
func IsBackedUp(g *Gateway, f *MemoryFile) bool {
	g.Helper()
	current, err := backup.Check(g.Ctx, g.Feed, CompletePartitions(g)[0], *f.Committed)
	g.Must(err)
	return current
}
