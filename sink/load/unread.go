package load

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

var unreadTable = dialect.Table{Name: "ctrl_unread", PrimaryKey: []string{"feed", "field_name"}, Columns: slices.Concat(
	layout.Required(layout.Name, "feed"), layout.Required(layout.Scope, "field_name"), layout.Required(layout.Number, "feed_version, seen_count"), layout.Required(layout.Timestamp, "seen_at"),
)}

// maxUnread is how many fields are counted for a feed: the first to arrive. A producer that writes data into its
// keys must not fill the database.
const maxUnread = 100

// storeUnread runs under the ledger's lock.
func (w *Writer) storeUnread(ctx context.Context, tx *sqldb.Tx) error {
	if len(w.Load.Unread) == 0 {
		return nil
	}
	feed, now := w.Feed, w.Feed.Store.Now()
	if err := tx.Exec(ctx, "DELETE FROM ctrl_unread WHERE feed = ? AND feed_version <> ?", feed.Name, feed.Version); err != nil {
		return err
	}
	var stored int64
	if err := tx.One(ctx, "SELECT COUNT(*) FROM ctrl_unread WHERE feed = ?", sqldb.Args{feed.Name}, &stored); err != nil {
		return err
	}
	for _, field := range slices.Sorted(maps.Keys(w.Load.Unread)) {
		values := sqldb.Args{w.Load.Unread[field], now, feed.Name, feed.Version, strings.ToValidUTF8(field[:min(len(field), layout.Scope.Length)], "")}
		changed, err := tx.Change(ctx, "UPDATE ctrl_unread SET seen_count = seen_count + ?, seen_at = ? WHERE feed = ? AND feed_version = ? AND field_name = ?", values...)
		if err == nil && changed == 0 && stored < maxUnread {
			stored++
			err = tx.Exec(ctx, "INSERT INTO ctrl_unread (seen_count, seen_at, feed, feed_version, field_name) VALUES (?, ?, ?, ?, ?)", values...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
