//go:build !unix

package files

import (
	"hash/fnv"
	"io/fs"
)

// inode makes do with the name, so a renamed file is found again by its content alone.
func inode(info fs.FileInfo) uint64 {
	sum := fnv.New64()
	sum.Write([]byte(info.Name()))
	return sum.Sum64()
}
