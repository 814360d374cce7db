package sink

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

var gatewayTable = dialect.Table{Name: "ctrl_gateway", PrimaryKey: []string{"feed", "gateway"}, Columns: slices.Concat(
	required(nameType, "feed"), required(scopeType, "gateway"), required(nameType, "roles"),
	required(numberType, "feed_version, bucket_size, staging_cap"), required(scopeType, "size_origin"),
	required(noteType, "problem"), required(wordType, "party"), required(timestampType, "seen_at"),
)}

const (
	// HeartbeatInterval is how often a gateway reports itself.
	HeartbeatInterval = 2 * time.Second
	// gatewayTimeout is how long after its last report a gateway counts as running.
	gatewayTimeout = 20 * time.Second
)

// Gateway is a process's report on its work for a feed. It informs operators; no loop depends on it.
type Gateway struct {
	Name  string `json:"name"`
	Roles string `json:"roles"`
	// FileVersion is the stored version that its feed file is, or zero if it runs a later one than its file.
	FileVersion int64     `json:"feed_version"`
	BucketSize  int64     `json:"bucket_size"`
	SizeOrigin  string    `json:"bucket_size_origin"`
	StagingCap  int64     `json:"-"` // in bytes; zero for none
	Problem     string    `json:"problem,omitempty"`
	Party       string    `json:"party,omitempty"` // whose fault the problem is, if the gateway can tell
	SeenAt      time.Time `json:"seen_at"`
}

// Report records that a gateway runs a feed, and how that goes.
func (s *Store) Report(ctx context.Context, feed string, g Gateway) error {
	values := args{g.Roles, g.FileVersion, g.BucketSize, g.SizeOrigin, g.StagingCap, note(g.Problem), g.Party, s.Now(), feed, g.Name}
	err := s.transact(ctx, once.as(heartbeatWork), func(tx *transaction) error {
		return tx.upsert(ctx, `UPDATE ctrl_gateway SET roles = ?, feed_version = ?, bucket_size = ?, size_origin = ?, staging_cap = ?, problem = ?, party = ?, seen_at = ?
			WHERE feed = ? AND gateway = ?`,
			`INSERT INTO ctrl_gateway (roles, feed_version, bucket_size, size_origin, staging_cap, problem, party, seen_at, feed, gateway)
			VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`, values...)
	})
	if err != nil {
		return fmt.Errorf("report to ctrl_gateway: %w", err)
	}
	return nil
}

// Leave records that a gateway has stopped.
func (s *Store) Leave(ctx context.Context, gateway string) error {
	_, err := s.update(ctx, "DELETE FROM ctrl_gateway WHERE gateway = ?", gateway)
	return err
}

// LeaveFeed records that a gateway no longer runs a feed.
func (s *Store) LeaveFeed(ctx context.Context, gateway, feed string) error {
	_, err := s.update(ctx, "DELETE FROM ctrl_gateway WHERE gateway = ? AND feed = ?", gateway, feed)
	return err
}

func (s *Store) gateways(ctx context.Context, r sqlRunner, feed string) ([]Gateway, error) {
	return collect(ctx, r, `SELECT gateway, roles, feed_version, bucket_size, size_origin, staging_cap, problem, party, seen_at FROM ctrl_gateway
		WHERE feed = ? AND seen_at > ? ORDER BY gateway`, args{feed, s.Now().Add(-gatewayTimeout)}, func(g *Gateway) []any {
		return []any{&g.Name, &g.Roles, &g.FileVersion, &g.BucketSize, &g.SizeOrigin, &g.StagingCap, &g.Problem, &g.Party, &g.SeenAt}
	})
}
