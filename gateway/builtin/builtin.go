// Package builtin lists the kinds that a feed file may name. It holds that table and no logic.
package builtin

import "github.com/bucketgate/bucketgate/schema/feedfile"

// Parser reads feed files and stored definitions.
var Parser = &feedfile.Parser{Deliverers: feedfile.Deliverers}
