package sink

import "errors"

// IsDatabaseError reports whether the database, or the way to it, is the cause of an error.
func IsDatabaseError(err error) bool {
	_, driver := errors.AsType[*driverError](err)
	_, setup := errors.AsType[*SetupError](err)
	return driver || setup
}
