package servers

import "syscall"

// endWithParent makes the kernel stop the child if this process is killed.
func endWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGQUIT }
