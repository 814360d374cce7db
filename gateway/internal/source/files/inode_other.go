//go:build !unix

package files

import (
	"hash/fnv"
	"io/fs"
)

// inode hashes the name on systems without inodes, so a renamed file is recognized only by its content.
func inode(info fs.FileInfo) uint64 {
	sum := fnv.New64()
	sum.Write([]byte(info.Name()))
	return sum.Sum64()
}
