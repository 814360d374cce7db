//go:build !unix

package files

import (
	"hash/fnv"
	"io/fs"
)

// inode uses the name here, so a renamed file is recognized only by its content.
func inode(info fs.FileInfo) uint64 {
	sum := fnv.New64()
	sum.Write([]byte(info.Name()))
	return sum.Sum64()
}
