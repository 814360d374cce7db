// Package feedtest parses feed files for the tests of packages that cannot import the gateway's own table of kinds.
package feedtest

import "github.com/bucketgate/bucketgate/schema/feedfile"

// Parser knows every kind of deliverer whose keys package feedfile has.
var Parser = &feedfile.Parser{Deliverers: feedfile.Deliverers}
