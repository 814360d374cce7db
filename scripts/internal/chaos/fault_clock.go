package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	nodeShift = 10 * time.Second
	// pastMax is shorter than a stream's duplicate window, so that a resend is still detected when the clock jumps
	// forward again.
	pastMax = time.Minute
)

// clockVariable is the environment variable that names the clock file, for a program built with clockPatches.
const clockVariable = "CHAOS_CLOCK"

var clockPatches = []patch{
	{"time", "func Now() Time {\n\tsec, nsec, mono := runtimeNow()", "func Now() Time {\nsec, nsec, mono := runtimeNow()\nsec += int64(shift)"},
	{"time", "func initLocal() {\n\t// consult $TZ", `var shift int
		func init() {
			path, isSet := syscall.Getenv("` + clockVariable + `")
			read := func() { text, _ := readFile(path); shift, _ = atoi(text) }
			if isSet {
				read()
				go func() { for { Sleep(10 * Millisecond); read() } }()
			}
		}
		func initLocal() { // consult $TZ`},
}

// A clock is a file with the seconds that a running program adds to the time of day.
type clock string

func (c clock) setting() string { return clockVariable + "=" + string(c) }

func (c clock) shift(by time.Duration) error {
	next := string(c) + ".next"
	if err := os.WriteFile(next, fmt.Append(nil, int(by.Seconds())), 0o600); err != nil {
		return err
	}
	return os.Rename(next, string(c))
}

func (s *site) nodeClock(node int) clock { return clock(s.path(fmt.Sprint("n", node, ".clock"))) }

func (s *site) giveNodesClocks(ctx context.Context) error {
	for i, node := range s.nodes {
		node.Stop()
		if err := s.restartNode(ctx, i); err != nil {
			return err
		}
	}
	return nil
}

func (s *site) shiftAllNodes(by time.Duration) error {
	var errs []error
	for node := range s.nodes {
		errs = append(errs, s.nodeClock(node).shift(by))
	}
	return errors.Join(errs...)
}

// checkShift checks that a time that another process has just printed differs from ours by about shift.
func checkShift(shown time.Time, shift time.Duration) error {
	if (time.Until(shown) - shift).Abs() > shift.Abs()/4 {
		return fmt.Errorf("its clock shows %s, which is not %s off", shown, shift)
	}
	return nil
}

var logTime = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)`)

// shiftGateway makes a gateway load with a wrong clock, checks that its log shows the wrong time, and then corrects the
// clock.
func (f *fault) shiftGateway(ctx context.Context) error {
	g, wrong := f.gateway, clock(f.path(f.gateway.name+".clock"))
	shift := pick(f.random, -24*time.Hour, -time.Hour, time.Hour, 24*time.Hour)
	if err := wrong.shift(shift); err != nil {
		return err
	}
	g.kill()
	log := tailOf(g.logPath)
	if err := g.start(ctx, wrong.setting()); err != nil {
		return err
	}
	err := f.awaitWork(ctx)
	if err == nil {
		logged, _ := time.Parse(time.RFC3339, string(logTime.Find(log.read())))
		err = missed(checkShift(logged, shift))
		f.last(ctx, time.Second, 4*time.Second)
	}
	g.kill()
	if err := f.restartGateways(ctx, f.gateway); err != nil {
		return err
	}
	return err
}

// shiftNode shifts the clock of a stream's leader, which is the node that timestamps its messages.
func (f *fault) shiftNode(ctx context.Context) error {
	leader, err := f.leader(ctx, false)
	if err != nil {
		return missed(err)
	}
	shift := pick(f.random, -nodeShift, nodeShift)
	if err := f.nodeClock(leader).shift(shift); err != nil {
		return err
	}
	struck := until(ctx, patience, func() error {
		info, err := f.feed.streamInfo(ctx)
		if err != nil {
			return err
		}
		return checkShift(info.State.LastTime, shift)
	})
	f.last(ctx, time.Second, 3*time.Second)
	if err := f.nodeClock(leader).shift(0); err != nil {
		return err
	}
	return missed(struck)
}

// recreateInThePast recreates a stream with the clock set back. New messages then have the numbers of old ones, and
// times between the old stream's first and last.
func (f *fault) recreateInThePast(ctx context.Context) error {
	var old *jetstream.StreamInfo
	err := f.recreate(ctx, func(info *jetstream.StreamInfo) error {
		old = info
		back := min(old.State.LastTime.Sub(old.Created), pastMax) * time.Duration(50+f.random.IntN(50)) / 100
		defer sleep(ctx, 2*pollInterval) // for the nodes to read their clocks
		return f.shiftAllNodes(time.Until(old.State.LastTime.Add(-back)))
	})
	if err == nil {
		err = missed(f.awaitMessageWithin(ctx, old))
		f.last(ctx, time.Second, 4*time.Second)
	}
	if err := f.shiftAllNodes(0); err != nil {
		return err
	}
	return err
}

func (f *fault) awaitMessageWithin(ctx context.Context, old *jetstream.StreamInfo) error {
	var stamp time.Time
	err := until(ctx, patience, func() error {
		info, err := f.feed.streamInfo(ctx)
		if err != nil {
			return err
		}
		if info.State.LastSeq == 0 {
			return errors.New("the new stream has no message")
		}
		stamp = info.State.LastTime
		return nil
	})
	if err == nil && (stamp.Before(old.Created) || stamp.After(old.State.LastTime)) {
		return fmt.Errorf("a new message is stamped %s, outside the old stream's time", stamp)
	}
	return err
}
