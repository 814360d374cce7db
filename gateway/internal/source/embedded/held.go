package embedded

import "errors"

// IsHeld reports whether Open failed because a command that does not listen holds the folder. The queue is then well.
func IsHeld(err error) bool {
	_, held := errors.AsType[*lockedError](err)
	return held
}
