package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/bucketgate/bucketgate/scripts/internal/pos"
)

const salesIndexes = "indexes: [[txn_id], [customer]]"

var (
	indexedSales     = salesStored("partition: day", salesIndexes)
	lateIndexedSales = salesStored("partition: day", salesIndexes, "index_when: complete")
	hashedSales      = salesStored("partition: {hash: terminal_key, count: 4}", salesIndexes)
)

// salesStored returns the sales workload with "partition: day" replaced by the given feed keys.
func salesStored(keys ...string) *workload {
	w := *sales
	w.feed = strings.Replace(pos.Feed, "partition: day", strings.Join(keys, "\n    "), 1)
	return &w
}

func (o *options) factCases() []benchCase {
	backlog := func(w *workload) scene { return scene{workload: w, queued: o.messages} }
	return []benchCase{
		{name: "facts-indexed", title: "Load, deliver, clean with two indexes", scene: backlog(indexedSales), run: deliver(), slow: true},
		{name: "facts-indexed-late", title: "The same, indexing complete partitions", scene: backlog(lateIndexedSales), run: deliver(), slow: true},
		{name: "facts-hashed", title: "The same, in four hash partitions", scene: backlog(hashedSales), run: deliver(), slow: true},
		{name: "facts-split", title: "Split those four into eight", scene: backlog(hashedSales), run: splitPartitions, slow: true},
		{name: "facts-backup", title: "Back up the fact", scene: backlog(sales), run: backUp, slow: true},
		{name: "facts-restore", title: "Restore a dropped day", scene: backlog(sales), run: restoreDay, slow: true},
	}
}

func splitPartitions(ctx context.Context, r *rig) (sample, error) {
	if _, err := r.drain(ctx); err != nil {
		return sample{}, err
	}
	r.workload = salesStored("partition: {hash: terminal_key, count: 8}", salesIndexes)
	s, err := r.drain(ctx, "ROLES=cleaner")
	if err != nil {
		return s, err
	}
	var partitions int
	err = r.db.QueryRowContext(ctx, "SELECT count(*) FROM pg_inherits WHERE inhparent = 'fact_sales'::regclass").Scan(&partitions)
	if err == nil && partitions != 8 {
		err = fmt.Errorf("the fact has %d partitions", partitions)
	}
	return s, errors.Join(err, r.checkDelivered(ctx, r.db))
}

func backUp(ctx context.Context, r *rig) (sample, error) {
	if _, err := r.drain(ctx); err != nil {
		return sample{}, err
	}
	g, err := r.newGateway(ctx)
	if err != nil {
		return sample{}, err
	}
	s, err := r.measure(ctx, g.Command(ctx, "backup"), nil)
	if err != nil {
		return s, err
	}
	var left int
	err = r.db.QueryRowContext(ctx, "SELECT count(*) FROM ctrl_partition WHERE backed_up_as_of IS NULL").Scan(&left)
	if err == nil && left > 0 {
		err = fmt.Errorf("%d partitions have no backup", left)
	}
	return s, err
}

func restoreDay(ctx context.Context, r *rig) (sample, error) {
	if _, err := backUp(ctx, r); err != nil {
		return sample{}, err
	}
	partition := "fact_sales_" + strings.ReplaceAll(pos.Opening.Format(time.DateOnly), "-", "")
	if err := r.db.QueryRowContext(ctx, "SELECT count(*) FROM "+partition).Scan(&r.queued); err != nil {
		return sample{}, err
	}
	if _, err := r.db.ExecContext(ctx, "DROP TABLE "+partition); err != nil {
		return sample{}, err
	}
	g, err := r.newGateway(ctx)
	if err != nil {
		return sample{}, err
	}
	s, err := r.measure(ctx, g.Command(ctx, "restore", partition), nil)
	if err != nil {
		return s, err
	}
	return s, r.checkDelivered(ctx, r.db)
}
