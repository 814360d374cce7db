package control

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/feedfile"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

var versionTable = dialect.Table{
	Name: "ctrl_feed_version", PrimaryKey: []string{"feed", "feed_version"},
	Columns: slices.Concat(
		layout.Required(layout.Name, "feed"), layout.Required(layout.Number, "feed_version"),
		layout.Required(layout.Long, "definition"), layout.Required(layout.Timestamp, "created_at"),
	),
}

// Version is a row of ctrl_feed_version.
type Version struct {
	*schema.Feed
	Number int64
}

// ReadVersions returns the feed versions that match an SQL condition, oldest first. It skips versions that only a newer
// Bucketgate can parse.
func ReadVersions(
	ctx context.Context, r sqldb.Runner, parser *feedfile.Parser, where string, values ...any,
) (versions []Version, err error) {
	var number int64
	var definition string
	query := "SELECT feed_version, " + r.Dialect.Long("definition") +
		" FROM ctrl_feed_version WHERE " + where + " ORDER BY feed_version"
	err = r.Each(ctx, query, values, []any{&number, &definition}, func() error {
		if feed, err := parser.ParseDefinition(UnwrapDefinition(definition)); err == nil {
			versions = append(versions, Version{Feed: feed, Number: number})
		}
		return nil
	})
	return versions, err
}

// definitionPrefix starts the JSON wrapper around a stored feed definition. Older releases cannot parse the wrapper.
// That makes an old gateway stop at its next commit or delivery, instead of writing to tables that have been upgraded.
var definitionPrefix = fmt.Sprintf(`{"format_version": %d, "feed": `, FormatVersion)

// WrapDefinition returns the stored form of a feed's definition.
func WrapDefinition(definition string) string { return definitionPrefix + definition + "}" }

// UnwrapDefinition undoes WrapDefinition. It also accepts a definition of format 1, which has no wrapper.
func UnwrapDefinition(stored string) string {
	if wrapped, ok := strings.CutPrefix(stored, definitionPrefix); ok {
		return strings.TrimSuffix(wrapped, "}")
	}
	return stored
}
