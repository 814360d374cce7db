// Package db2 is the dialect of Db2 for Linux, UNIX and Windows, 11.5 and later.
package db2

import (
	"errors"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// Database offers Db2 to a program, through the database/sql driver of that name.
// Without a name it can only write statements.
func Database(driverName string) dialect.Database {
	return dialect.Database{Name: "db2", Schemes: []string{"db2"}, New: func(string) (dialect.Dialect, error) {
		if driverName == "" {
			return nil, errors.New("connecting to Db2 needs the binary bucketgate-ibm: " +
				"use the container image's ibm target, or build cmd/bucketgate-ibm (see docs/db2.md)")
		}
		return nil, errors.ErrUnsupported
	}}
}
