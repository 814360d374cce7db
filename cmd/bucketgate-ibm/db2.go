package main

import (
	"os"

	_ "github.com/ibmdb/go_ibm_db"

	"github.com/bucketgate/bucketgate/cmd/bucketgate-ibm/internal/prelude"
)

const db2Driver = "go_ibm_db"

// The driver has been initialized by now, without seeing the command line.
func init() { os.Args = prelude.Args }
