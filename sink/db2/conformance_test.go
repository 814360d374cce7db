package db2_test

import (
	"testing"

	"github.com/bucketgate/bucketgate/sink/db2"
	"github.com/bucketgate/bucketgate/sink/db2/db2test"
	"github.com/bucketgate/bucketgate/sink/sinktest"
)

func TestConformance(t *testing.T) {
	sinktest.Run(t, sinktest.Harness{
		Database: db2.Database(db2test.DriverName), URL: db2test.URL, Connect: db2test.Connect,
		Cannot: db2test.Cannot,
	})
}
