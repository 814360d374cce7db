package cli

import (
	"context"
	"errors"
	"io"
	"os"
)

const stdinName = "-"

// openInput opens a file that the user has named, or standard input. A file that cannot be read is their mistake.
func (a *app) openInput(name string) (io.ReadCloser, error) {
	if name == stdinName {
		return io.NopCloser(a.Stdin), nil
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, mistakef("cannot read %s: %w", name, errors.Unwrap(err))
	}
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return nil, errors.Join(mistakef("cannot read %s: it is a folder", name), file.Close())
	}
	return file, nil
}

// interruptible returns a reader that fails once ctx is done, even while input blocks, as a terminal or a pipe does.
func interruptible(ctx context.Context, input io.Reader) io.ReadCloser {
	reader, writer := io.Pipe()
	stop := context.AfterFunc(ctx, func() { writer.CloseWithError(errors.New("interrupted")) })
	go func() {
		defer stop()
		_, err := io.Copy(writer, input)
		writer.CloseWithError(err)
	}()
	return reader
}
