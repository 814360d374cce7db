package main

import (
	"os"

	_ "github.com/ibmdb/go_ibm_db"

	"github.com/bucketgate/bucketgate/cmd/bucketgate-ibm/internal/prelude"
)

const db2Driver = "go_ibm_db"

// init restores the command line, which package prelude hid while the driver was initialized.
func init() { os.Args = prelude.Args }
