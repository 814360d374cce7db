package main

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/bucketgate/bucketgate/scripts/internal/servers"
)

// command retries one of the gateway's commands until it succeeds, since other faults may make it fail.
func (s *site) command(ctx context.Context, args ...string) error {
	return until(ctx, recoveryTime, func() error { return s.commandOnce(ctx, args...) })
}

func (s *site) commandOnce(ctx context.Context, args ...string) error {
	ctx, cancel := context.WithTimeout(ctx, commandTime)
	defer cancel()
	process, err := s.startCommand(ctx, args)
	if err == nil {
		err = process.Wait()
	}
	if err != nil {
		sleep(ctx, time.Second/2) // before any next try
		return fmt.Errorf("%s: %w", strings.Join(args, " "), err)
	}
	return nil
}

func (s *site) startCommand(ctx context.Context, args []string) (*servers.Process, error) {
	return servers.Start(s.operator.Command(ctx, args...), s.operator.logPath)
}

// Moments at which to kill a command, besides those of a gateway.
var (
	rowsDeleted  = cue{at: regexp.MustCompile(`DELETE [1-9]\d*\x00`)}
	deleteCommit = cue{at: commitAnswer, after: rowsDeleted.at}
	rowsInserted = cue{at: deliveryCommit.after}
	rowsRead     = cue{toServer: true, at: regexp.MustCompile(`SELECT [^\x00]*txn_id[^\x00]* FROM [^\x00]*fact_kept`)}
	tableDropped = cue{at: regexp.MustCompile(`DROP TABLE\x00`)}
)

// interrupt kills a command when its traffic to PostgreSQL matches one of the cues, and returns errMissed if none
// matches. SQLite has no such traffic, so there the kill comes at a random time, and may be too late.
func (f *fault) interrupt(ctx context.Context, cues []cue, args ...string) error {
	process, err := f.startCommand(ctx, args)
	if err != nil {
		return err
	}
	defer process.Kill()
	running, ended := context.WithCancel(ctx)
	defer ended()
	go func() {
		<-process.Exited()
		ended()
	}()
	if f.setup == embedded {
		f.last(running, 0, 300*time.Millisecond)
		return nil
	}
	return f.operator.database.trap(running, pick(f.random, cues...), func() bool {
		process.Kill()
		return false
	})
}

// count runs a query that returns a number, and retries while faults make it fail.
func (s *site) count(ctx context.Context, query string) (n int, err error) {
	err = until(ctx, recoveryTime, func() (err error) {
		n, err = s.number(ctx, query)
		return err
	})
	return n, err
}

// expect fails unless a query returns one of the allowed numbers.
func (s *site) expect(ctx context.Context, when, query string, allowed ...int) error {
	n, err := s.count(ctx, query)
	if err == nil && !slices.Contains(allowed, n) {
		return fmt.Errorf("%s, %s gives %d, and not one of %v", when, query, n, allowed)
	}
	return err
}
