package embedded

import "errors"

// IsHeld reports whether Open failed because a command that does not listen has locked the folder. That is no fault.
func IsHeld(err error) bool {
	_, held := errors.AsType[*lockedError](err)
	return held
}
