package sink_test

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink"
	"github.com/bucketgate/bucketgate/sink/capture"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/migrate"
	"github.com/bucketgate/bucketgate/sink/migrate/preflight"
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
	"github.com/bucketgate/bucketgate/sink/sqlite"
)

// plain is a new kind of database, with a scheme of its own and none of the optional abilities.
var plain = sink.Database{Name: "plain", Schemes: []string{"plain"}, New: func(url string) (dialect.Dialect, error) {
	d, err := sqlite.Database.New(url)
	return dialect.Dialect{
		Core: d.Core, Staging: d.Staging, Facts: d.Facts, Views: d.Views, Scripts: d.Scripts, Adviser: d.Adviser,
	}, err
}}

func TestADatabaseWithoutOptionalAbilities(t *testing.T) {
	databases, url := []sink.Database{plain}, "plain://"+filepath.Join(t.TempDir(), "warehouse.db")
	feeds, err := rig.Parser.Load("testdata/tills.yaml")
	if err != nil {
		t.Fatal(err)
	}
	store, err := sink.Open(databases, url, sink.ReadWrite, rig.Parser)
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	if _, err := preflight.Inspect(t.Context(), store, feeds); err != nil {
		t.Error(err)
	}
	if statements, err := migrate.Plan(t.Context(), store, feeds); err != nil || len(statements) == 0 {
		t.Errorf("the plan has %d statements; error: %v", len(statements), err)
	}

	_, err = capture.Open(databases, &schema.Feed{Source: schema.Source{Table: &schema.TableSource{URL: "plain://application.db"}}})
	if _, isSetup := errors.AsType[*sink.SetupError](err); !isSetup || !strings.Contains(err.Error(), "cannot be captured") {
		t.Errorf("capturing a table: got %v, want a refusal", err)
	}
}
