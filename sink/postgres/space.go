package postgres

import "github.com/bucketgate/bucketgate/sink/internal/dialect"

var _ dialect.Measurer = postgres{}

func (postgres) UsedBytes() string { return "SELECT pg_database_size(current_database())" }

// RowOverhead is the row's header and its pointer.
func (postgres) RowOverhead() int { return 28 }
