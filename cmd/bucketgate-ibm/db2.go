package main

import (
	"log"
	"os"

	_ "github.com/ibmdb/go_ibm_db"
	"github.com/ibmdb/go_ibm_db/log2"
)

const db2Driver = "go_ibm_db"

// If "trace" occurs anywhere in the command line, a file's name included, the driver starts to print
// every connection string, password and all. Its init has run by now, and nothing has connected yet.
func init() {
	log2.GetPath("", 0)
	log.SetOutput(os.Stderr)
}
