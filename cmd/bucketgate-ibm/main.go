// Bucketgate-ibm is bucketgate with Db2 and IBM MQ. Building it takes cgo and IBM's client libraries:
// see docs/operating/deploy.md.
package main

import (
	"os"

	"github.com/bucketgate/bucketgate/gateway"
	"github.com/bucketgate/bucketgate/sink"
	"github.com/bucketgate/bucketgate/sink/db2"
	"github.com/bucketgate/bucketgate/sink/postgres"
	"github.com/bucketgate/bucketgate/sink/sqlite"
)

func main() {
	os.Exit(gateway.Main(gateway.Drivers{
		Databases: []sink.Database{postgres.Database, sqlite.Database, db2.Database(db2Driver)},
		MQ:        dial,
	}))
}
