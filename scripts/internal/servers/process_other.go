//go:build !linux

package servers

import "syscall"

// endWithParent does nothing here, since only Linux supports it.
func endWithParent(*syscall.SysProcAttr) {}
