package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/scripts/internal/servers"
)

const (
	db2Variable   = "BUCKETGATE_TEST_DB2_URL"
	queueVariable = "BUCKETGATE_TEST_MQ_QUEUE"
)

// liveIBM returns a trial from a live queue manager into a live Db2. Both may have older data, and this program has no
// drivers for them. So it checks how much the ledger grew, and has verify compare the ledger with the tables.
func liveIBM(messages int) trial {
	return func(ctx context.Context, r *rig) (sample, error) {
		g := servers.Gateway{Program: r.ibmProgram, Settings: []string{"FEEDS=" + r.feedPath(), "HTTP_ADDR=off", "DATABASE_URL=" + os.Getenv(db2Variable)}}
		for _, entry := range os.Environ() {
			if setting, ok := strings.CutPrefix(entry, "BUCKETGATE_TEST_MQ_"); ok && !strings.HasPrefix(setting, "QUEUE=") {
				g.Settings = append(g.Settings, "MQ_"+setting)
			}
		}
		source := fmt.Sprintf("mq: {queue: %q}", os.Getenv(queueVariable))
		feed := regexp.MustCompile(`nats: \{.*\}`).ReplaceAllLiteralString(r.workload.feed, source)
		if err := os.WriteFile(r.feedPath(), []byte(feed), 0o600); err != nil {
			return sample{}, err
		}
		// This makes the tables, and takes in whatever an interrupted run left.
		if _, err := g.Output(ctx, "run", "--drain"); err != nil {
			return sample{}, err
		}
		before, err := verifiedRows(ctx, g)
		if err != nil {
			return sample{}, err
		}
		s, err := r.publishAndDrain(ctx, g, messages)
		if err != nil {
			return s, err
		}
		after, err := verifiedRows(ctx, g)
		if err == nil && after-before != r.published.Rows {
			err = fmt.Errorf("the ledger gained %d rows from %d messages", after-before, r.published.Rows)
		}
		return s, err
	}
}

// verifiedRows returns the rows in the bucket log, once verify has found the tables to agree with it.
func verifiedRows(ctx context.Context, g servers.Gateway) (int64, error) {
	if _, err := g.Output(ctx, "verify"); err != nil {
		return 0, err
	}
	log, err := g.Output(ctx, "buckets", "--limit", "0", "--json")
	if err != nil {
		return 0, err
	}
	var buckets []bucketer.Tally
	if err := json.Unmarshal(log, &buckets); err != nil {
		return 0, fmt.Errorf("read the bucket log: %w", err)
	}
	var rows int64
	for _, b := range buckets {
		rows += b.Rows
	}
	return rows, nil
}
