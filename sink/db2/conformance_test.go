package db2_test

import (
	"testing"

	"github.com/bucketgate/bucketgate/sink/db2/db2test"
	"github.com/bucketgate/bucketgate/sink/sinktest"
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
)

func TestConformance(t *testing.T) {
	sinktest.Run(t, rig.Harness{
		Database: standIn, URL: db2test.URL, Connect: db2test.Connect,
		Cannot: map[rig.Ability]string{
			rig.WideDecimals: "Db2's decimals have at most 31 digits",
			rig.WidenNumbers: "Db2 must reorganize a table to widen a number",
		},
	})
}
