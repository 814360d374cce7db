package control

import (
	"context"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/feedfile"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

// Version is a row of ctrl_feed_version.
type Version struct {
	*schema.Feed
	Number int64
}

// ReadVersions lists the versions that match, oldest first. It leaves out any that only a newer Bucketgate can read.
func ReadVersions(ctx context.Context, r sqldb.Runner, parser *feedfile.Parser, where string, values ...any) (versions []Version, err error) {
	var number int64
	var definition string
	query := "SELECT feed_version, " + r.Dialect.Long("definition") + " FROM ctrl_feed_version WHERE " + where + " ORDER BY feed_version"
	err = r.Each(ctx, query, values, []any{&number, &definition}, func() error {
		if feed, err := parser.ParseDefinition(UnwrapDefinition(definition)); err == nil {
			versions = append(versions, Version{Feed: feed, Number: number})
		}
		return nil
	})
	return versions, err
}
