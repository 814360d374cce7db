// Package prelude prepares the process before IBM's Db2 driver is initialized. Go initializes packages in the order of
// their import paths, as far as their imports allow. So this one must import nothing but os, and its path must sort
// before the driver's.
package prelude

import "os"

// Args is the real command line. The main package puts it back in os.Args.
var Args = os.Args

func init() {
	// If "trace" occurs anywhere in the command line, even in a file's name, the driver parses the flags itself and
	// starts to print every connection string, with its password.
	os.Args = []string{"bucketgate"}
	// The client returns text in this code page, which is UTF-8. By default it would follow the locale.
	_ = os.Setenv("DB2CODEPAGE", "1208") // it fails only for an invalid name
}
