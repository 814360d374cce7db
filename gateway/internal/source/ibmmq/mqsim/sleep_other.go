//go:build !linux

package mqsim

import "time"

func sleep(d time.Duration) { time.Sleep(d) }
