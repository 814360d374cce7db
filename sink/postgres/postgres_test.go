package postgres_test

import (
	"testing"

	"github.com/bucketgate/bucketgate/sink/postgres"
	"github.com/bucketgate/bucketgate/sink/sinktest"
)

func TestConformance(t *testing.T) {
	sinktest.Run(t, sinktest.Harness{Database: postgres.Database, URL: sinktest.PostgresURL})
}
