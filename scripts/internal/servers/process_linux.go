package servers

import "syscall"

// endWithParent covers a caller that is killed before it can stop its servers.
func endWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGQUIT }
