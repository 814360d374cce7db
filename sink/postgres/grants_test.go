package postgres_test

import (
	"testing"

	"github.com/bucketgate/bucketgate/sink/postgres"
	"github.com/bucketgate/bucketgate/sink/sinktest"
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
)

func TestTheGrantsSuffice(t *testing.T) {
	sinktest.RunGranted(t, rig.Harness{Database: postgres.Database, URL: sinktest.PostgresURL}, func(address string) (string, string) {
		return sinktest.PostgresUser(t, address)
	})
}
