//go:build !linux

package servers

import "syscall"

// endWithParent is possible only on Linux.
func endWithParent(*syscall.SysProcAttr) {}
