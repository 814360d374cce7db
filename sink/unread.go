package sink

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

var unreadTable = dialect.Table{Name: "ctrl_unread", PrimaryKey: []string{"feed", "field_name"}, Columns: slices.Concat(
	required(nameType, "feed"), required(scopeType, "field_name"), required(numberType, "feed_version, seen_count"), required(timestampType, "seen_at"),
)}

// maxUnread is how many fields are counted for a feed: the first to arrive. A producer that writes data into its
// keys must not fill the database.
const maxUnread = 100

// Unread is a field that has arrived since the feed last changed, and that no column reads.
type Unread struct {
	Field  string    `json:"field"`
	Count  int64     `json:"count"`
	SeenAt time.Time `json:"seen_at"`
}

func (s *Store) unread(ctx context.Context, feed string, version int64) ([]Unread, error) {
	return collect(ctx, s.read, "SELECT field_name, seen_count, seen_at FROM ctrl_unread WHERE feed = ? AND feed_version = ? ORDER BY seen_count DESC, field_name",
		args{feed, version}, func(u *Unread) []any { return []any{&u.Field, &u.Count, &u.SeenAt} })
}

// storeUnread runs under the ledger's lock.
func (w *loadWriter) storeUnread(ctx context.Context, tx *transaction) error {
	if len(w.load.Unread) == 0 {
		return nil
	}
	feed, now := w.feed, w.feed.store.Now()
	if err := tx.exec(ctx, "DELETE FROM ctrl_unread WHERE feed = ? AND feed_version <> ?", feed.Name, feed.Version); err != nil {
		return err
	}
	var stored int64
	if err := tx.one(ctx, "SELECT COUNT(*) FROM ctrl_unread WHERE feed = ?", args{feed.Name}, &stored); err != nil {
		return err
	}
	for _, field := range slices.Sorted(maps.Keys(w.load.Unread)) {
		values := args{w.load.Unread[field], now, feed.Name, feed.Version, strings.ToValidUTF8(field[:min(len(field), scopeType.Length)], "")}
		changed, err := tx.change(ctx, "UPDATE ctrl_unread SET seen_count = seen_count + ?, seen_at = ? WHERE feed = ? AND feed_version = ? AND field_name = ?", values...)
		if err == nil && changed == 0 && stored < maxUnread {
			stored++
			err = tx.exec(ctx, "INSERT INTO ctrl_unread (seen_count, seen_at, feed, feed_version, field_name) VALUES (?, ?, ?, ?, ?)", values...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
