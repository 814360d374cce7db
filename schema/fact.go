package schema

import "time"

// FactStorage says how a fact's rows are stored, and for how long.
type FactStorage struct {
	Partition Period // Hour, Day, or empty if the fact is not partitioned by time
	Hash      *HashPartitions
	Indexes   [][]string // each index's columns

	// Earlier names the tables that rows pass through on their way to this one, in order.
	Earlier []string

	// The fields below apply only to a fact that is partitioned by time.

	IndexWhenComplete bool
	CompleteAfter     time.Duration // how long after its end a period counts as complete
	Keep              time.Duration // how long after its end a period is kept; zero means for ever
	Backup            Schedule      // zero if backups are made only by `bucketgate backup`
}

// TimePartition returns the period that the deliverer's table is partitioned by, or "" if it is not cut by time.
func (d *Deliverer) TimePartition() Period {
	if d.Storage == nil {
		return ""
	}
	return d.Storage.Partition
}

// HashPartitions spread a fact's rows by the hash of a column.
type HashPartitions struct {
	Column string
	Count  int
	// GrowAbove is the median delivery time above which the number of partitions doubles, up to Max. Zero disables
	// that.
	GrowAbove time.Duration
	Max       int
}
