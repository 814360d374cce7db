package control

import (
	"context"
	"slices"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

// InheritedCounter is the row of ctrl_counter with the highest id that an archive had before this warehouse gave it out.
const InheritedCounter = "bg_inherited"

// Rows of ctrl_counter. Each dimension also has one, under its own name, as its lock.
const (
	DDLLock          = "bg_ddl"
	BucketCounter    = "bg_bucket"
	DelivererCounter = "bg_deliverer"
)

var (
	counterTable = dialect.Table{Name: "ctrl_counter", PrimaryKey: []string{"name"}, Columns: slices.Concat(layout.Required(layout.Name, "name"), layout.Required(layout.Number, "n"))}
)

func AddCounter(name string) string {
	return "INSERT INTO ctrl_counter (name, n) VALUES (" + dialect.Literal(name) + ", 0)"
}

const (
	// NotificationCounter numbers notifications in the order of their commits, so that a channel need only keep its place.
	NotificationCounter = "bg_notification"
)

// LastBucketID returns the highest id that any feed's bucket has been given.
func LastBucketID(ctx context.Context, s *sqldb.Store) (id int64, err error) {
	err = s.Read.One(ctx, "SELECT n FROM ctrl_counter WHERE name = ?", sqldb.Args{BucketCounter}, &id)
	return id, err
}
