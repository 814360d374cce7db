package postgres_test

import (
	"strings"
	"testing"

	"github.com/bucketgate/bucketgate/sink/postgres"
	"github.com/bucketgate/bucketgate/sink/sinktest"
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
)

func TestConformance(t *testing.T) {
	sinktest.Run(t, rig.Harness{Database: postgres.Database, URL: sinktest.PostgresURL})
}

// Part of an unencoded password would be parsed as the host, the database or an option, and then leak into errors.
func TestAPasswordThatSplitsItsURLIsRefusedUnquoted(t *testing.T) {
	for _, url := range []string{
		"postgres://gate:/fish@db/dw", "postgres://gate:12/fish@db/dw", "postgres://gate:s@word/fish@db/dw",
		"postgres://gate:s@fish@db/dw", "postgres://gate:s@fish#word@db/dw", "postgres://gate:s@word?fish@db/dw", "postgres://gate:12?fish@db/dw",
	} {
		if _, err := postgres.Database.New(url); err == nil || strings.Contains(err.Error(), "fish") {
			t.Errorf("%s: got %v, want an error without the password", url, err)
		}
	}
	for _, url := range []string{"postgres://gate:%2Ffish@db/dw", "postgres://db/d%40w?user=gate@site"} {
		if _, err := postgres.Database.New(url); err != nil {
			t.Errorf("%s: %v", url, err)
		}
	}
}
