// Bucketgate moves messages from a queue into a SQL warehouse, exactly once.
package main

import (
	"os"
	_ "time/tzdata" // feeds name time zones, and a minimal container has no zone files

	"github.com/bucketgate/bucketgate/gateway"
	"github.com/bucketgate/bucketgate/sink"
	"github.com/bucketgate/bucketgate/sink/db2"
	"github.com/bucketgate/bucketgate/sink/postgres"
	"github.com/bucketgate/bucketgate/sink/sqlite"
)

func main() {
	os.Exit(gateway.Main(gateway.Drivers{Databases: []sink.Database{postgres.Database, sqlite.Database, db2.Database("")}}))
}
