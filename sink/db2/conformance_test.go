package db2_test

import (
	"testing"

	"github.com/bucketgate/bucketgate/sink/db2/db2test"
	"github.com/bucketgate/bucketgate/sink/sinktest"
)

func TestConformance(t *testing.T) {
	sinktest.Run(t, sinktest.Harness{
		Database: standIn, URL: db2test.URL, Connect: db2test.Connect,
		Cannot: map[sinktest.Ability]string{
			sinktest.WideDecimals: "Db2's decimals have at most 31 digits",
			sinktest.WidenNumbers: "Db2 must reorganize a table to widen a number",
		},
	})
}
