package control

import (
	"context"
	"slices"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

// The rows of ctrl_counter. Each dimension also has one under its own name, which serves as its lock.
const (
	// DDLLock counts nothing. It lets one transaction at a time change the shape of tables.
	DDLLock = "bg_ddl"
	// BucketCounter gives out the ids of buckets, for all feeds.
	BucketCounter = "bg_bucket"
	// DelivererCounter gives out the ids of deliverers.
	DelivererCounter = "bg_deliverer"
	// NotificationCounter numbers notifications in the order of their commits, so a channel need only keep its place.
	NotificationCounter = "bg_notification"
	// InheritedCounter is the highest bucket id that an archive had before this warehouse gave that id out.
	InheritedCounter = "bg_inherited"
)

var counterTable = dialect.Table{Name: "ctrl_counter", PrimaryKey: []string{"name"}, Columns: slices.Concat(
	layout.Required(layout.Name, "name"), layout.Required(layout.Number, "n"),
)}

// AddCounter returns the statement that adds a counter, at zero.
func AddCounter(name string) string {
	return "INSERT INTO ctrl_counter (name, n) VALUES (" + dialect.Literal(name) + ", 0)"
}

// LastBucketID returns the highest id that any feed's bucket has been given.
func LastBucketID(ctx context.Context, s *sqldb.Store) (id int64, err error) {
	err = s.Read.One(ctx, "SELECT n FROM ctrl_counter WHERE name = ?", sqldb.Args{BucketCounter}, &id)
	return id, err
}
