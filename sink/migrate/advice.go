package migrate

import (
	"cmp"
	"slices"
	"time"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/target/kinds"
)

// usualLimits stand in for those that Advice is not told, and for a size that the gateway will choose.
var usualLimits = schema.Limits{Size: 20_000, MaxAge: 5 * time.Second}

// Grants returns the statements that let a user run feeds on tables made from their plan, with no right to DDL
// but for the partitions of staging and facts. It connects to nothing, and takes the URL as PlanEmpty does.
func Grants(database sink.Database, url, user string, feeds []*schema.Feed) ([]string, error) {
	d, err := database.New(url)
	if err != nil {
		return nil, &sqldb.SetupError{Err: err}
	}
	return d.Adviser.Grants(user, slices.Concat(controlTables, kinds.DistinctTables(d, feeds...), kinds.ViewsToRead(d, feeds)))
}

// Advice returns notes for whoever makes a feed's tables, and warnings of what will not work as its file says.
// The feed's own limits beat those given. It connects to nothing, and takes the URL as PlanEmpty does.
func Advice(database sink.Database, url string, feed *schema.Feed, limits schema.Limits, retain time.Duration) (notes, warnings []string, err error) {
	d, err := database.New(url)
	if err != nil {
		return nil, nil, &sqldb.SetupError{Err: err}
	}
	limits.MaxAge = cmp.Or(feed.Bucket.MaxAge, limits.MaxAge, usualLimits.MaxAge)
	if limits.Size = cmp.Or(feed.Bucket.Size, limits.Size); limits.Size <= 0 {
		limits.Size = usualLimits.Size
	}
	notes, warnings = d.Adviser.Advise(dialect.Usage{Feed: feed, Tables: kinds.DistinctTables(d, feed), Limits: limits, Retain: retain})
	return notes, warnings, nil
}
