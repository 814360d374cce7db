//go:build unix

package files

import (
	"io/fs"
	"syscall"
)

// inode returns the file's inode number, which survives a rename. The device number is not used, because it can change
// at a reboot.
func inode(info fs.FileInfo) uint64 {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return stat.Ino
	}
	return 0
}
