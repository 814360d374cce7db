package schema

import "time"

// FactStorage says how a fact's rows are stored, and for how long.
type FactStorage struct {
	Partition Period // Hour, Day, or empty if the fact is not cut by time
	Hash      *HashPartitions
	Indexes   [][]string // columns of the fact's table

	// Earlier names the tables that rows pass through on their way to this one, in order.
	Earlier []string

	// The fields below apply only to a fact that is partitioned by time.

	IndexWhenComplete bool
	CompleteAfter     time.Duration // from a period's end
	Keep              time.Duration // from a period's end; zero is for ever
	Backup            Schedule      // zero if only the command makes backups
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
	// GrowAbove is the median time of a delivery above which the partitions double, up to Max. Zero is never.
	GrowAbove time.Duration
	Max       int
}
