package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"
)

const (
	pollInterval = 25 * time.Millisecond
	// patience is how long a fault waits to see an effect.
	patience = 15 * time.Second
	// recoveryTime is how long a server may take to recover, and how long a backlog may go without shrinking.
	recoveryTime = 3 * time.Minute
	// commandTime is how long an operator's command may take. A replay waits for all that its feed has staged.
	commandTime = 10 * time.Minute
)

// errMissed says that a fault had no visible effect. It is not counted, and is tried again.
var errMissed = errors.New("missed")

func missed(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", errMissed, err)
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// until polls for a condition to return nil, and returns its last error if that takes longer than limit.
func until(ctx context.Context, limit time.Duration, condition func() error) error {
	for deadline := time.Now().Add(limit); ; sleep(ctx, pollInterval) {
		if err := condition(); err == nil || ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
	}
}

// A tail reads what is added to a log after a given moment.
type tail struct {
	path   string
	offset int64
}

func tailOf(path string) tail {
	t := tail{path: path}
	if info, err := os.Stat(path); err == nil {
		t.offset = info.Size()
	}
	return t
}

// read returns nothing for a log that is not there yet.
func (t tail) read() []byte {
	file, err := os.Open(t.path)
	if err != nil {
		return nil
	}
	defer file.Close()
	text, _ := io.ReadAll(io.NewSectionReader(file, t.offset, 1<<40))
	return text
}

func (t tail) await(ctx context.Context, limit time.Duration, text string) error {
	return until(ctx, limit, func() error {
		if !bytes.Contains(t.read(), []byte(text)) {
			return fmt.Errorf("%s does not say %q", t.path, text)
		}
		return nil
	})
}
