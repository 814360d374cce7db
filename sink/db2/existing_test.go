package db2_test

import (
	"testing"

	"github.com/bucketgate/bucketgate/sink/db2/db2test"
	"github.com/bucketgate/bucketgate/sink/migrate"
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
)

func TestAMissingRightOnAnExistingTableIsNamed(t *testing.T) {
	const file = "name: tills\ncolumns: {till: int}\n" +
		"deliver: {tills: {kind: table, table: dw.till, columns: [till], bucket_column: load_id}}"
	s := rig.NewSite(t, rig.Harness{Database: standIn, URL: db2test.URL, Connect: db2test.Connect})
	s.RunScript([]string{
		"CREATE SCHEMA dw", "CREATE TABLE dw.till (till integer, load_id bigint)", "DELETE FROM syscat.dbauth",
		"INSERT INTO syscat.tabauth VALUES ('LOADERS', 'R', 'DW', 'TILL', 'N', 'Y', 'N', 'N', 'N')",
		"INSERT INTO syscat.tabauth VALUES ('OTHER', 'U', 'DW', 'TILL', 'Y', 'Y', 'Y', 'Y', 'Y')",
	})
	store := s.Open()
	s.Must(migrate.Prepare(s.Ctx, store))
	_, err := migrate.Register(s.Ctx, store, s.Parse(file))
	s.Refused(err, `GRANT INSERT, DELETE ON TABLE "DW"."TILL" TO USER`)

	s.Exec("INSERT INTO syscat.schemaauth VALUES ('LOADERS', 'R', 'DW', 'N', 'N', 'Y', 'N', 'G')")
	s.Start(file)
}
