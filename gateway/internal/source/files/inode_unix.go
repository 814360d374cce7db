//go:build unix

package files

import (
	"io/fs"
	"syscall"
)

// inode follows a file through a rename. The device's number is left out, since it changes across restarts.
func inode(info fs.FileInfo) uint64 {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return stat.Ino
	}
	return 0
}
