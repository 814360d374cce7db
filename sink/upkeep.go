package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// brief is for DDL on a fact: its queries queue behind a statement that waits, and are seldom all as short as hasty needs.
var brief = patience{lockWait: 500 * time.Millisecond, tries: 1}

var errMovedOn = errors.New("the partition has changed since it was listed")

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
	case errors.Is(err, errMovedOn):
	case hasFault(err, dialect.Busy) || errors.Is(err, errOlderSnapshot):
		u.Blocked = append(u.Blocked, partition)
	case hasFault(err, dialect.Refused) || hasFault(err, dialect.Duplicate):
		u.Problems = append(u.Problems, fmt.Sprintf("cannot %s %s: %v", verb, partition, err))
	default:
		return fmt.Errorf("%s %s: %w", verb, partition, err)
	}
	return nil
}

// NeedsUpkeep reports whether any of the feed's facts has partitions.
func (f *Feed) NeedsUpkeep() bool {
	return slices.ContainsFunc(f.factStorages(), func(s *factStorage) bool { return s.Partition != "" || s.table.ByHash.Count > 0 })
}

// Upkeep drops the partitions of facts that are past their age, indexes those that are complete, and splits hash
// partitions that have become slow. A split that is ready waits up to splitWait for queries to let it in.
// Any number of gateways may do this at once, and be stopped at any moment.
func (f *Feed) Upkeep(ctx context.Context, splitWait time.Duration, proof BackupProof) (done Upkeep, err error) {
	for _, s := range f.factStorages() {
		var steps []func(context.Context, *Feed, *Upkeep) error
		switch {
		case s.Partition != "":
			dropExpired := func(ctx context.Context, f *Feed, done *Upkeep) error { return s.dropExpired(ctx, f, proof, done) }
			steps = append(steps, s.followCatalog, dropExpired, s.dropDetached, s.indexComplete, s.foldShares)
		case s.table.ByHash.Count > 0:
			steps = append(steps, func(ctx context.Context, f *Feed, done *Upkeep) error { return s.grow(ctx, f, splitWait, done) })
		}
		for _, step := range steps {
			if err := step(ctx, f, &done); err != nil {
				return done, fmt.Errorf("look after %s: %w", s.table.Name, err)
			}
		}
	}
	return done, nil
}

func (f *Feed) factStorages() (all []*factStorage) {
	for _, d := range f.deliverers {
		if fact, ok := d.target.(*fact); ok {
			all = append(all, fact.storage)
		}
	}
	return all
}

// changePartition runs work under a partition's lock, or fails with errMovedOn if it no longer meets a condition.
func (s *factStorage) changePartition(ctx context.Context, feed *Feed, p Partition, where string, values args, work func(*transaction) error) error {
	return feed.store.transact(ctx, brief, func(tx *transaction) error {
		if _, err := s.lockPartition(ctx, tx, feed, p, where, values...); err != nil {
			return err
		}
		return work(tx)
	})
}

// lockPartition returns a partition as it is once locked, or fails with errMovedOn if it no longer meets a condition.
func (s *factStorage) lockPartition(ctx context.Context, tx *transaction, feed *Feed, p Partition, where string, values ...any) (Partition, error) {
	if err := tx.exec(ctx, "UPDATE ctrl_partition SET status = status WHERE "+isPartition, p.key()...); err != nil {
		return p, err
	}
	if err := feed.checkVersion(ctx, tx.sqlRunner); err != nil {
		return p, err
	}
	found, err := s.partitions(ctx, tx.sqlRunner, "starts_at = ? AND "+where, append(args{p.start}, values...)...)
	if err != nil {
		return p, err
	}
	if len(found) == 0 {
		return p, errMovedOn
	}
	return found[0], nil
}

// followCatalog marks the partitions that somebody else has taken away, so that a late row or a restore makes them again,
// and those that somebody has put back.
func (s *factStorage) followCatalog(ctx context.Context, feed *Feed, done *Upkeep) error {
	if s.table.ByTime == "" {
		return nil
	}
	moved, err := s.movedByHand(ctx, feed.store.read)
	if err != nil || len(moved) == 0 {
		return err
	}
	err = feed.store.transact(ctx, patient, func(tx *transaction) (err error) {
		if err := tx.lock(ctx, ddlLock); err != nil {
			return err
		}
		if moved, err = s.movedByHand(ctx, tx.sqlRunner); err != nil {
			return err
		}
		for _, p := range moved {
			status := PartitionPresent
			if p.status == PartitionPresent {
				status = PartitionMissing
			}
			err := tx.exec(ctx, "UPDATE ctrl_partition SET status = ? WHERE table_name = ? AND status = ? AND "+physicalName+" = ?",
				string(status), s.table.Name, string(p.status), p.name)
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
func (s *factStorage) movedByHand(ctx context.Context, r sqlRunner) (moved []physicalPartition, err error) {
	listed, err := s.physicalPartitions(ctx, r)
	if err != nil {
		return nil, err
	}
	names, err := partitionNames(ctx, r, s.table.Name)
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
	dropped, err := s.partitions(ctx, r, "status = 'dropped'")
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
func (s *factStorage) dropExpired(ctx context.Context, feed *Feed, proof BackupProof, done *Upkeep) error {
	if s.Keep == 0 {
		return nil
	}
	due, now := "status <> 'dropped' AND (kept_until IS NULL OR kept_until <= ?)", feed.store.Now()
	if !s.Backup.IsZero() {
		due += " AND (status = 'missing' OR changed_at IS NULL OR backed_up_as_of = changed_at)"
	}
	expired, err := s.complete(ctx, feed, max(s.Keep, s.CompleteAfter), due, now)
	if err != nil {
		return err
	}
	for _, p := range expired {
		if err := s.mayDrop(ctx, feed, p, proof); err != nil {
			if isOutage(ctx, err) {
				return err
			}
			if !errors.Is(err, ErrPartitionChanged) {
				done.Problems = append(done.Problems, fmt.Sprintf("cannot drop %s: %v", p.Name, err))
			}
			continue
		}
		err := feed.store.transact(ctx, brief, func(tx *transaction) error {
			return s.drop(ctx, tx, feed, p, due, now)
		})
		// What holds one partition is likely to hold the next, and each try holds queries up.
		if stop := done.note(&done.Dropped, "drop", p.Name, err); stop != nil || hasFault(err, dialect.Busy) {
			return stop
		}
	}
	return nil
}

// mayDrop fails if a partition has rows that should be in a backup, and are not seen to be.
func (s *factStorage) mayDrop(ctx context.Context, feed *Feed, p Partition, proof BackupProof) error {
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
func (s *factStorage) drop(ctx context.Context, tx *transaction, feed *Feed, p Partition, where string, values ...any) error {
	alone, err := s.lockPhysical(ctx, tx, feed, p)
	if err != nil {
		return err
	}
	locked, err := s.lockPartition(ctx, tx, feed, p, where, values...)
	if err != nil {
		return err
	}
	if locked.Status != p.Status || locked.physical.name != p.physical.name || !locked.ChangedAt.Equal(p.ChangedAt) {
		return errMovedOn
	}
	for _, statement := range []string{"UPDATE ctrl_partition SET status = 'dropped', kept_until = NULL", "UPDATE ctrl_partition_bucket SET dropped_count = row_count"} {
		if err := tx.exec(ctx, statement+" WHERE "+isPartition, p.key()...); err != nil {
			return err
		}
	}
	if alone {
		err = forgetIndexes(ctx, tx, p.fact, p.physical)
	}
	switch {
	case err != nil || locked.Status == PartitionMissing:
		return err
	case s.table.ByTime == "" || !alone:
		return tx.bulk().exec(ctx, "DELETE "+s.inPeriod(tx.dialect), p.start, p.end)
	default:
		return tx.execAll(ctx, tx.dialect.DropFactPartition(p.fact, p.physical.name))
	}
}

// lockPhysical reports whether a partition is the last in its physical one, and keeps that so until the transaction ends.
// If it is not, it locks another of them and spares the DDL lock, which a long DELETE would keep from the whole warehouse.
func (s *factStorage) lockPhysical(ctx context.Context, tx *transaction, feed *Feed, p Partition) (alone bool, err error) {
	const isBeside = "status = 'present' AND shared_name = ?"
	var other time.Time
	findOther := func() error {
		if !p.physical.shared {
			return nil
		}
		return tx.one(ctx, "SELECT MIN(starts_at) FROM ctrl_partition WHERE table_name = ? AND starts_at >= ? AND starts_at < ? AND starts_at <> ? AND "+isBeside,
			args{p.fact, p.physical.start, p.physical.end, p.start, p.physical.name}, &other)
	}
	if err := findOther(); err != nil {
		return false, err
	}
	if !other.IsZero() {
		_, err := s.lockPartition(ctx, tx, feed, Partition{fact: p.fact, start: other}, isBeside, p.physical.name)
		return false, err
	}
	if err := tx.lock(ctx, ddlLock); err != nil {
		return false, err
	}
	if err := findOther(); err != nil || !other.IsZero() {
		return false, cmp.Or(err, errMovedOn)
	}
	return true, nil
}

// dropDetached drops the tables that dropped partitions have become, where a database takes two steps.
func (s *factStorage) dropDetached(ctx context.Context, feed *Feed, done *Upkeep) error {
	store := feed.store
	detached := func(r sqlRunner) (tables []string, more bool, err error) {
		ctx, cancel := context.WithTimeout(ctx, r.timeout)
		defer cancel()
		tables, more, err = r.dialect.DetachedFacts(ctx, r.on, s.table.Name)
		return tables, more, classify(r.dialect, err)
	}
	tables, more, err := detached(store.read)
	if err != nil {
		return err
	}
	done.More = done.More || more
	for _, table := range tables {
		err := store.transact(ctx, brief, func(tx *transaction) error {
			if err := tx.lock(ctx, ddlLock); err != nil {
				return err
			}
			if still, _, err := detached(tx.sqlRunner); err != nil || !slices.Contains(still, table) {
				return err
			}
			return tx.exec(ctx, "DROP TABLE "+tx.dialect.Table(table))
		})
		if err := done.note(nil, "drop", table, err); err != nil {
			return err
		}
	}
	return nil
}
