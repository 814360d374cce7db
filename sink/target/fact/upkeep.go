package fact

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/target/factstore"
)

// NeedsUpkeep reports whether any of the feed's facts has partitions.
func NeedsUpkeep(f *control.Feed) bool {
	return slices.ContainsFunc(Storages(f), func(s *factstore.Storage) bool { return s.Partition != "" || s.Table.ByHash.Count > 0 })
}

// Upkeep drops the partitions of facts that are past their age, indexes those that are complete, and splits hash
// partitions that have become slow. A split that is ready waits up to splitWait for queries to let it in.
// Any number of gateways may do this at once, and be stopped at any moment.
func Upkeep(ctx context.Context, f *control.Feed, splitWait time.Duration, proof factstore.BackupProof) (done factstore.Upkeep, err error) {
	for _, s := range Storages(f) {
		if err := s.Upkeep(ctx, f, splitWait, proof, &done); err != nil {
			return done, fmt.Errorf("look after %s: %w", s.Table.Name, err)
		}
	}
	return done, nil
}

func Storages(f *control.Feed) (all []*factstore.Storage) {
	for i := range f.Deliverers {
		if d := &f.Deliverers[i]; d.Fact != nil {
			all = append(all, newFact(f.Store.Dialect, f.Feed, d).storage)
		}
	}
	return all
}
