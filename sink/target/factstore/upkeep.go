package factstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

var ErrMovedOn = errors.New("the partition has changed since it was listed")

// Upkeep is what one pass over a feed's facts did, by the names of partitions.
type Upkeep struct {
	Dropped, Indexed, Split []string
	// Missing are those that somebody else has dropped or detached since the last pass.
	Missing []string
	// Blocked are those that a query or another gateway holds. The next pass tries again.
	Blocked []string
	// Problems are what the database refused, and the drops that a backup holds up.
	Problems []string
	// More says that the database is still detaching partitions, which a later pass then drops.
	More bool
}

// note files the outcome of a step on a partition, and returns only an error that should end the pass.
func (u *Upkeep) note(succeeded *[]string, verb, partition string, err error) error {
	switch {
	case err == nil:
		if succeeded != nil && !slices.Contains(*succeeded, partition) {
			*succeeded = append(*succeeded, partition)
		}
	case errors.Is(err, ErrMovedOn):
	case sqldb.HasFault(err, dialect.LockTimeout) || errors.Is(err, errOlderSnapshot):
		u.Blocked = append(u.Blocked, partition)
	case sqldb.HasFault(err, dialect.Permanent) || sqldb.HasFault(err, dialect.Duplicate):
		u.Problems = append(u.Problems, fmt.Sprintf("cannot %s %s: %v", verb, partition, err))
	default:
		return fmt.Errorf("%s %s: %w", verb, partition, err)
	}
	return nil
}

// Upkeep makes one pass over a fact's partitions, and adds what it did to done.
func (s *Storage) Upkeep(ctx context.Context, f *control.Feed, splitWait time.Duration, proof BackupProof, done *Upkeep) error {
	if s.Table.ByHash.Count > 0 {
		return s.grow(ctx, f, splitWait, done)
	}
	if s.Partition == "" {
		return nil
	}
	dropExpired := func(ctx context.Context, f *control.Feed, done *Upkeep) error {
		return s.dropExpired(ctx, f, proof, done)
	}
	steps := []func(context.Context, *control.Feed, *Upkeep) error{s.FollowCatalog, dropExpired, s.DropDetached, s.indexComplete, s.foldShares}
	for _, step := range steps {
		if err := step(ctx, f, done); err != nil {
			return err
		}
	}
	return nil
}

// changePartition runs work under a partition's lock, or fails with errMovedOn if it no longer meets a condition.
func (s *Storage) changePartition(ctx context.Context, feed *control.Feed, p Partition, where string, values sqldb.Args, work func(*sqldb.Tx) error) error {
	return feed.Store.Transact(ctx, sqldb.ForFactDDL, func(tx *sqldb.Tx) error {
		if _, err := s.LockPartition(ctx, tx, feed, p, where, values...); err != nil {
			return err
		}
		return work(tx)
	})
}

// LockPartition returns a partition as it is once locked, or fails with errMovedOn if it no longer meets a condition.
func (s *Storage) LockPartition(ctx context.Context, tx *sqldb.Tx, feed *control.Feed, p Partition, where string, values ...any) (Partition, error) {
	if err := tx.Exec(ctx, "UPDATE ctrl_partition SET status = status WHERE "+IsPartition, p.Key()...); err != nil {
		return p, err
	}
	if err := feed.CheckVersion(ctx, tx.Runner); err != nil {
		return p, err
	}
	found, err := s.Partitions(ctx, tx.Runner, "starts_at = ? AND "+where, append(sqldb.Args{p.Start}, values...)...)
	if err != nil {
		return p, err
	}
	if len(found) == 0 {
		return p, ErrMovedOn
	}
	return found[0], nil
}

// FollowCatalog marks the partitions that somebody else has taken away, so that a late row or a restore makes them again,
// and those that somebody has put back.
func (s *Storage) FollowCatalog(ctx context.Context, feed *control.Feed, done *Upkeep) error {
	if s.Table.ByTime == "" {
		return nil
	}
	moved, err := s.movedByHand(ctx, feed.Store.Read)
	if err != nil || len(moved) == 0 {
		return err
	}
	err = feed.Store.Transact(ctx, sqldb.ForControlRows, func(tx *sqldb.Tx) (err error) {
		if err := tx.Lock(ctx, control.DDLLock); err != nil {
			return err
		}
		if moved, err = s.movedByHand(ctx, tx.Runner); err != nil {
			return err
		}
		for _, p := range moved {
			status := PartitionPresent
			if p.status == PartitionPresent {
				status = PartitionMissing
			}
			err := tx.Exec(ctx, "UPDATE ctrl_partition SET status = ? WHERE table_name = ? AND status = ? AND "+physicalName+" = ?",
				string(status), s.Table.Name, string(p.status), p.name)
			if err != nil {
				return err
			}
		}
		return nil
	})
	for _, p := range moved {
		if err == nil && p.status == PartitionPresent {
			done.Missing = append(done.Missing, p.name)
		}
	}
	return err
}

// movedByHand returns the physical partitions whose recorded status the catalog contradicts.
func (s *Storage) movedByHand(ctx context.Context, r sqldb.Runner) (moved []physicalPartition, err error) {
	listed, err := s.physicalPartitions(ctx, r)
	if err != nil {
		return nil, err
	}
	names, err := sqldb.PartitionNames(ctx, r, s.Table.Name)
	if err != nil {
		return nil, err
	}
	unlisted := map[string]bool{}
	for _, name := range names {
		unlisted[strings.ToUpper(name)] = true
	}
	for _, p := range listed {
		if attached := unlisted[strings.ToUpper(p.name)]; attached != (p.status == PartitionPresent) {
			moved = append(moved, p)
		}
		delete(unlisted, strings.ToUpper(p.name))
	}
	if len(unlisted) == 0 {
		return moved, nil
	}
	dropped, err := s.Partitions(ctx, r, "status = 'dropped'")
	for _, p := range dropped {
		if name := strings.ToUpper(p.physical.name); unlisted[name] {
			moved = append(moved, physicalPartition{name: p.physical.name, status: PartitionDropped})
			delete(unlisted, name)
		}
	}
	return moved, err
}

// dropExpired drops the complete partitions that are past the fact's age. It passes over one that a restore keeps,
// and one whose scheduled backup is still to come.
func (s *Storage) dropExpired(ctx context.Context, feed *control.Feed, proof BackupProof, done *Upkeep) error {
	if s.Keep == 0 {
		return nil
	}
	due, now := "status <> 'dropped' AND (kept_until IS NULL OR kept_until <= ?)", feed.Store.Now()
	if !s.Backup.IsZero() {
		due += " AND (status = 'missing' OR changed_at IS NULL OR backed_up_as_of = changed_at)"
	}
	expired, err := s.Complete(ctx, feed, max(s.Keep, s.CompleteAfter), due, now)
	if err != nil {
		return err
	}
	for _, p := range expired {
		if err := s.mayDrop(ctx, feed, p, proof); err != nil {
			if sqldb.IsOutage(ctx, err) {
				return err
			}
			if !errors.Is(err, ErrPartitionChanged) {
				done.Problems = append(done.Problems, fmt.Sprintf("cannot drop %s: %v", p.Name, err))
			}
			continue
		}
		err := feed.Store.Transact(ctx, sqldb.ForFactDDL, func(tx *sqldb.Tx) error {
			return s.drop(ctx, tx, feed, p, due, now)
		})
		// What holds one partition is likely to hold the next, and each try holds queries up.
		if stop := done.note(&done.Dropped, "drop", p.Name, err); stop != nil || sqldb.HasFault(err, dialect.LockTimeout) {
			return stop
		}
	}
	return nil
}

// mayDrop fails if a partition has rows that should be in a backup, and are not seen to be.
func (s *Storage) mayDrop(ctx context.Context, feed *control.Feed, p Partition, proof BackupProof) error {
	switch {
	case p.Status == PartitionMissing || p.ChangedAt.IsZero(): // it has no rows
		return nil
	case !s.Backup.IsZero():
		return proof(ctx, p)
	case p.HasBackup() && !p.IsBackedUp():
		return fmt.Errorf("it has changed since it was backed up by hand; run `bucketgate backup %s` again", feed.Name)
	default:
		return nil
	}
}

// drop takes a partition's rows out of the fact, if it is still as it was listed and meets a condition.
// It leaves the statement that locks the fact for last.
func (s *Storage) drop(ctx context.Context, tx *sqldb.Tx, feed *control.Feed, p Partition, where string, values ...any) error {
	alone, err := s.lockPhysical(ctx, tx, feed, p)
	if err != nil {
		return err
	}
	locked, err := s.LockPartition(ctx, tx, feed, p, where, values...)
	if err != nil {
		return err
	}
	if locked.Status != p.Status || locked.physical.name != p.physical.name || !locked.ChangedAt.Equal(p.ChangedAt) {
		return ErrMovedOn
	}
	for _, statement := range []string{"UPDATE ctrl_partition SET status = 'dropped', kept_until = NULL", "UPDATE ctrl_partition_bucket SET dropped_count = row_count"} {
		if err := tx.Exec(ctx, statement+" WHERE "+IsPartition, p.Key()...); err != nil {
			return err
		}
	}
	if alone {
		err = forgetIndexes(ctx, tx, p.Fact, p.physical)
	}
	switch {
	case err != nil || locked.Status == PartitionMissing:
		return err
	case s.Table.ByTime == "" || !alone:
		return tx.Bulk().Exec(ctx, "DELETE "+s.InPeriod(tx.Dialect), p.Start, p.End)
	default:
		return tx.ExecAll(ctx, tx.Dialect.Facts.DropPartition(p.Fact, p.physical.name))
	}
}

// lockPhysical reports whether a partition is the last in its physical one, and keeps that so until the transaction ends.
// If it is not, it locks another of them and spares the DDL lock, which a long DELETE would keep from the whole warehouse.
func (s *Storage) lockPhysical(ctx context.Context, tx *sqldb.Tx, feed *control.Feed, p Partition) (alone bool, err error) {
	const isBeside = "status = 'present' AND shared_name = ?"
	var other time.Time
	findOther := func() error {
		if !p.physical.shared {
			return nil
		}
		return tx.One(ctx, "SELECT MIN(starts_at) FROM ctrl_partition WHERE table_name = ? AND starts_at >= ? AND starts_at < ? AND starts_at <> ? AND "+isBeside,
			sqldb.Args{p.Fact, p.physical.start, p.physical.end, p.Start, p.physical.name}, &other)
	}
	if err := findOther(); err != nil {
		return false, err
	}
	if !other.IsZero() {
		_, err := s.LockPartition(ctx, tx, feed, Partition{Fact: p.Fact, Start: other}, isBeside, p.physical.name)
		return false, err
	}
	if err := tx.Lock(ctx, control.DDLLock); err != nil {
		return false, err
	}
	if err := findOther(); err != nil || !other.IsZero() {
		return false, cmp.Or(err, ErrMovedOn)
	}
	return true, nil
}

// DropDetached drops the tables that dropped partitions have become, where a database takes two steps.
func (s *Storage) DropDetached(ctx context.Context, feed *control.Feed, done *Upkeep) error {
	store := feed.Store
	tables, more, err := sqldb.DetachedFacts(ctx, store.Read, s.Table.Name)
	if err != nil {
		return err
	}
	done.More = done.More || more
	for _, table := range tables {
		err := store.Transact(ctx, sqldb.ForFactDDL, func(tx *sqldb.Tx) error {
			if err := tx.Lock(ctx, control.DDLLock); err != nil {
				return err
			}
			if still, _, err := sqldb.DetachedFacts(ctx, tx.Runner, s.Table.Name); err != nil || !slices.Contains(still, table) {
				return err
			}
			return tx.Exec(ctx, "DROP TABLE "+tx.Dialect.Table(table))
		})
		if err := done.note(nil, "drop", table, err); err != nil {
			return err
		}
	}
	return nil
}
