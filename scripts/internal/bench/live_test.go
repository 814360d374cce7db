package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bucketgate/bucketgate/scripts/internal/servers"
)

func TestTheLiveCaseCountsTheWholeBucketLog(t *testing.T) {
	const buckets = 60 // more than the command shows by default
	ctx, dir := t.Context(), t.TempDir()
	program, err := servers.BuildGateway(ctx, dir, "-ldflags=-s -w")
	must(t, err)
	feed, file := filepath.Join(dir, "ticks.yaml"), filepath.Join(dir, "ticks.jsonl")
	must(t, os.WriteFile(feed, []byte("{name: ticks, source: {files: {path: none}}, columns: {n: int}, deliver: {fact_tick: {kind: fact}}}"), 0o600))
	must(t, os.WriteFile(file, []byte(strings.Repeat(`{"n":1}`+"\n", buckets)), 0o600))
	g := servers.Gateway{Program: program, Settings: []string{"FEEDS=" + feed, "DATA_DIR=" + dir, "HTTP_ADDR=off", "NATS_LISTEN=127.0.0.1:0", "BUCKET_SIZE=1"}}
	_, err = g.Output(ctx, "load", "ticks", file)
	must(t, err)
	if rows, err := verifiedRows(ctx, g); err != nil || rows != buckets {
		t.Errorf("counted %d rows, want %d; error %v", rows, buckets, err)
	}
}
