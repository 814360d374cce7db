package mqsim

import (
	"errors"
	"syscall"
	"time"
)

// sleep blocks the thread, as a call into IBM's library does. An idle runtime would round time.Sleep up to a millisecond.
func sleep(d time.Duration) {
	left := syscall.NsecToTimespec(d.Nanoseconds())
	for {
		if err := syscall.Nanosleep(&left, &left); !errors.Is(err, syscall.EINTR) {
			return
		}
	}
}
