package schema

import "time"

// Fact is a table with a row for each staged row.
type Fact struct {
	FactStorage
	Columns    []Column // without the event time, which every fact has
	Dimensions []Dimension
}

// FactStorage says how a fact's rows are stored, and for how long.
type FactStorage struct {
	Partition Period // Hour, Day, or empty if the fact is not cut by time
	Hash      *HashPartitions
	Indexes   [][]string // columns of the fact's table

	// The fields below apply only to a fact that is partitioned by time.

	IndexWhenComplete bool
	CompleteAfter     time.Duration // from a period's end
	Keep              time.Duration // from a period's end; zero is for ever
	Backup            Schedule      // zero if only the command makes backups
}

// HashPartitions spread a fact's rows by the hash of a column.
type HashPartitions struct {
	Column string
	Count  int
	// GrowAbove is the median time of a delivery above which the partitions double, up to Max. Zero is never.
	GrowAbove time.Duration
	Max       int
}
