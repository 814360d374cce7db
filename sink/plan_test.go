package sink_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink"
	"github.com/bucketgate/bucketgate/sink/db2"
	"github.com/bucketgate/bucketgate/sink/migrate"
	"github.com/bucketgate/bucketgate/sink/migrate/preflight"
	"github.com/bucketgate/bucketgate/sink/postgres"
	"github.com/bucketgate/bucketgate/sink/sinktest"
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
	"github.com/bucketgate/bucketgate/sink/sqlite"
)

func TestPlans(t *testing.T) {
	feeds, err := rig.Parser.Load("testdata/tills.yaml")
	if err != nil {
		t.Fatal(err)
	}
	for _, database := range []sink.Database{postgres.Database, sqlite.Database, db2.Database("")} {
		t.Run(database.Name, func(t *testing.T) {
			notes, warnings, err := preflight.Advice(database, "", feeds[0], schema.Limits{}, time.Hour)
			if err != nil {
				t.Fatal(err)
			}
			statements, err := migrate.PlanEmpty(t.Context(), database, "", feeds)
			if err != nil {
				t.Fatal(err)
			}
			grants, err := preflight.Grants(database, "", "gateway", feeds)
			if err != nil {
				notes = append(notes, err.Error())
			}
			var script strings.Builder
			for _, comment := range append(notes, warnings...) {
				fmt.Fprintf(&script, "-- %s\n", comment)
			}
			for _, statement := range append(statements, grants...) {
				fmt.Fprintf(&script, "%s;\n", statement)
			}
			sinktest.Golden(t, "testdata/plan-"+database.Name+".sql", script.String())
		})
	}
}
