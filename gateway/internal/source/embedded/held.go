package embedded

import "errors"

// IsLocked reports whether Open failed because another command is using the queue's folder and accepts no connections.
// That is normal, and not a fault.
func IsHeld(err error) bool {
	_, held := errors.AsType[*lockedError](err)
	return held
}
