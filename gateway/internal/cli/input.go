package cli

import (
	"errors"
	"os"
)

// openInput opens a file that the user has named. One that cannot be read is their mistake.
func openInput(name string) (*os.File, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, mistakef("cannot read %s: %w", name, errors.Unwrap(err))
	}
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return nil, errors.Join(mistakef("cannot read %s: it is a folder", name), file.Close())
	}
	return file, nil
}
