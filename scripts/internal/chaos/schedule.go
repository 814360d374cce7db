package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	ackWait     = 3 * time.Second
	overlapMax  = 3
	attemptsMax = 10
	// stepsOpen is how many steps may be running or waiting for their target, so that one waiting step does not block
	// the rest.
	stepsOpen = 8
	// faultsAhead is how far the schedule may run ahead of the ledger, so that faults are spread over the loading.
	faultsAhead = stepsOpen + 4
)

// hurried are settings that give many small buckets, and timeouts that even a short fault exceeds.
var hurried = []string{"BUCKET_SIZE=5000", "BUCKET_MAX_AGE=1s", "CLEAN_INTERVAL=1s", fmt.Sprint("NATS_ACK_WAIT=", ackWait)}

// A step is one line of a schedule.
type step struct {
	kind   kind
	member int // the gateway, if the kind aims at one
	seed   uint64
}

// plan schedules the kinds of fault in shuffled rounds, so that all occur equally often.
func plan(o *options) []step {
	random := rand.New(rand.NewPCG(o.seed, 0)) //nolint:gosec // it must repeat
	var steps []step
	for len(steps) < o.faults {
		for _, i := range random.Perm(len(o.kinds)) {
			next := step{kind: o.kinds[i], member: random.IntN(o.gateways), seed: random.Uint64()}
			for next.aimsAtGateway() && !strings.Contains(rolesOf(next.member), string(next.kind.target)) {
				next.member = random.IntN(o.gateways)
			}
			steps = append(steps, next)
		}
	}
	return steps[:o.faults]
}

func (s step) aimsAtGateway() bool { return s.kind.target == aLoader || s.kind.target == aDeliverer }

func (s step) claim() string {
	if s.aimsAtGateway() {
		return gatewayName(s.member)
	}
	return string(s.kind.target)
}

// claims lists the targets that a step uses exclusively.
func (s step) claims(gateways int) []string {
	if s.kind.target != theSite {
		return []string{s.claim()}
	}
	all := []string{string(theDatabase), string(theQueue), string(theOperator)}
	for member := range gateways {
		all = append(all, gatewayName(member))
	}
	return all
}

// A fault is a step under way.
type fault struct {
	*site
	gateway *gateway
	feed    *feed
	random  *rand.Rand
}

func (s *site) newFault(member int, seed uint64) *fault {
	random := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // it must repeat
	return &fault{site: s, gateway: s.members[member], feed: pick(random, s.streamed()...), random: random}
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// isLong reports whether this fault should last long, which about one in oneIn do. In a short run none does.
func (f *fault) isLong(oneIn int) bool { return f.faults > len(f.kinds) && f.random.IntN(oneIn) == 0 }

// last sleeps for a random time between least and most, while the fault is in effect.
func (f *fault) last(ctx context.Context, least, most time.Duration) {
	sleep(ctx, least+time.Duration(f.random.Int64N(int64(most-least))))
}

// A campaign carries out a schedule.
type campaign struct {
	*site
	began time.Time
	begun atomic.Int64 // the number of steps that have begun

	mu             sync.Mutex
	struck, missed map[string]int
}

func runFaults(ctx context.Context, s *site) error {
	c := &campaign{site: s, began: time.Now(), struck: map[string]int{}, missed: map[string]int{}}
	defer c.print()
	done := make(chan struct{})
	producers, ctx := errgroup.WithContext(ctx)
	for _, f := range s.feeds {
		producers.Go(func() error {
			return f.produce(ctx, func() int { return s.share(f, c.due(int(c.begun.Load()))) }, done)
		})
	}
	producers.Go(func() error { c.throttle(ctx, done); return nil })
	err := c.injectAll(ctx)
	close(done)
	return errors.Join(err, producers.Wait())
}

// due returns how many messages should have been published after a number of steps.
func (c *campaign) due(steps int) int { return c.messages * steps / c.faults }

// injectAll starts no further step after an error, but lets those under way undo what they did.
func (c *campaign) injectAll(ctx context.Context) error {
	lastOn := map[string]chan struct{}{} // for each target, closed when its latest step is over
	slots := make(chan struct{}, overlapMax)
	group, failed := errgroup.WithContext(ctx)
	group.SetLimit(stepsOpen)
	for i, next := range plan(c.options) {
		// On a timeout, leave the verdict to the audit.
		_ = until(failed, patience, func() error { return c.checkLoaded(ctx, c.due(i-faultsAhead), c.feeds...) })
		var before []chan struct{}
		over := make(chan struct{})
		for _, claim := range next.claims(c.gateways) {
			if last := lastOn[claim]; last != nil {
				before = append(before, last)
			}
			lastOn[claim] = over
		}
		group.Go(func() error {
			defer close(over)
			for _, last := range before {
				<-last
			}
			slots <- struct{}{}
			defer func() { <-slots }()
			if failed.Err() != nil {
				return context.Cause(failed)
			}
			c.begun.Add(1)
			return c.inject(ctx, i, next)
		})
	}
	return group.Wait()
}

func (c *campaign) inject(ctx context.Context, i int, s step) error {
	f := c.newFault(s.member, s.seed)
	for attempt := 1; ; attempt++ {
		c.awaitDeliveries(ctx)
		began := time.Now()
		err := s.kind.inject(f, ctx)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		outcome, counts := "struck", c.struck
		if err != nil {
			outcome, counts = err.Error(), c.missed
		}
		c.mu.Lock()
		counts[s.kind.name]++
		c.mu.Unlock()
		fmt.Fprintf(os.Stderr, "%s %4d  %-18s %-9s %4.1f s  %s\n",
			began.Format(time.TimeOnly), i+1, s.kind.name, s.claim(), time.Since(began).Seconds(), outcome)
		if err == nil {
			return nil
		}
		if !errors.Is(err, errMissed) || attempt == attemptsMax {
			return fmt.Errorf("fault %d, %s: %w", i+1, s.kind.name, err)
		}
		f.last(ctx, 0, 2*time.Second) // gives the gateways time to work, and other faults time to end
	}
}

func (c *campaign) print() {
	fmt.Printf("\n%-20s%8s%8s\n", "fault", "struck", "missed")
	var total int
	for _, k := range c.kinds {
		fmt.Printf("%-20s%8d%8d\n", k.name, c.struck[k.name], c.missed[k.name])
		total += c.struck[k.name]
	}
	fmt.Printf("\nfaults injected: %d, in %s\n", total, time.Since(c.began).Round(time.Second))
}
