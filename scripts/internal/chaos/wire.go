package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/Shopify/toxiproxy/v2/toxics"
	"github.com/rs/zerolog"

	"github.com/bucketgate/bucketgate/scripts/internal/servers"
)

// A wire is the proxies through which one gateway reaches its database, or the nodes of its queue.
type wire struct {
	proxies []*toxiproxy.Proxy
	rule    atomic.Pointer[rule]
}

// A flow is one direction of one connection.
type flow struct {
	toServer bool
	openedAt time.Time
}

// A rule is called with each chunk before it is forwarded, and with nil before a flow ends. It may change the chunk, or
// block. If it returns false, the chunk is dropped and the connection closed.
type rule func(f *flow, chunk []byte) (pass bool)

// tap is the toxic that applies a wire's rule. It stays in place, since changing toxics blocks on a frozen peer.
type tap struct {
	wire     *wire
	toServer bool
}

func init() { toxics.Register("tap", new(tap)) }

func (t *tap) Pipe(stub *toxics.ToxicStub) {
	f := &flow{toServer: t.toServer, openedAt: time.Now()}
	passes := func(chunk []byte) bool {
		r := t.wire.rule.Load()
		return r == nil || (*r)(f, chunk)
	}
	for chunk := range stub.Input {
		if stub.Closed() {
			continue
		}
		if passes(chunk.Data) {
			stub.Output <- chunk
		} else {
			stub.Close()
		}
	}
	passes(nil)
	stub.Close()
}

func newWire(ctx context.Context, upstreams ...string) (*wire, error) {
	w := &wire{}
	server := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	for _, upstream := range upstreams {
		address, err := servers.FreeAddress(ctx)
		if err != nil {
			return nil, err
		}
		proxy := toxiproxy.NewProxy(server, address, address, upstream)
		for direction, toServer := range map[string]bool{"upstream": true, "downstream": false} {
			added, err := proxy.Toxics.AddToxicJson(strings.NewReader(fmt.Sprintf(`{"type":"tap","stream":%q}`, direction)))
			if err != nil {
				return nil, err
			}
			*added.Toxic.(*tap) = tap{w, toServer}
		}
		w.proxies = append(w.proxies, proxy)
	}
	return w, w.connect()
}

func (w *wire) addresses() string {
	var all []string
	for _, proxy := range w.proxies {
		all = append(all, proxy.Name)
	}
	return strings.Join(all, ",")
}

func (w *wire) connect() error {
	var errs []error
	for _, proxy := range w.proxies {
		errs = append(errs, proxy.Start())
	}
	return errors.Join(errs...)
}

// cut closes every connection, and refuses new ones.
func (w *wire) cut() {
	for _, proxy := range w.proxies {
		proxy.Stop()
	}
}

func (w *wire) apply(r rule) (lift func()) {
	w.rule.Store(&r)
	return func() { w.rule.Store(nil) }
}

// A cue matches a moment in a gateway's traffic to PostgreSQL, or to its queue.
type cue struct {
	onQueue  bool
	toServer bool
	at       *regexp.Regexp
	after    *regexp.Regexp // if set, must have matched earlier in the same transaction
}

var (
	anyRequest     = cue{toServer: true, at: regexp.MustCompile(`(?s).`)}
	copyData       = cue{toServer: true, at: regexp.MustCompile(`(?s)^d.{1,4}PGCOPY\n`)} // not in one chunk with its statement
	ledgerLock     = cue{toServer: true, at: regexp.MustCompile(`UPDATE ctrl_feed SET commit_no = commit_no`)}
	delivererLock  = cue{toServer: true, at: regexp.MustCompile(`UPDATE ctrl_deliverer SET row_count`)}
	loadCommit     = cue{at: commitAnswer, after: regexp.MustCompile(`COPY \d+\x00`)}
	deliveryCommit = cue{at: commitAnswer, after: regexp.MustCompile(`INSERT 0 \d{2,}\x00`)}
	rowPublished   = cue{onQueue: true, at: regexp.MustCompile(`"stream":"` + downstreamStream + `", ?"seq"`)}

	commitAnswer = regexp.MustCompile(`C\x00\x00\x00\x0bCOMMIT\x00`)
)

// trap waits for the next chunk that matches a cue, and calls spring to decide whether it is forwarded. It returns as
// soon as spring is called.
func (w *wire) trap(ctx context.Context, c cue, spring func() (pass bool)) error {
	var (
		primed sync.Map
		spent  atomic.Bool
		sprung = make(chan struct{})
	)
	defer w.apply(func(f *flow, chunk []byte) bool {
		if f.toServer != c.toServer {
			return true
		}
		if c.after != nil {
			if c.after.Match(chunk) {
				primed.Store(f, true)
			} else if bytes.Contains(chunk, []byte("ROLLBACK\x00")) {
				primed.Delete(f)
			}
			if _, ok := primed.Load(f); !ok {
				return true
			}
		}
		if !c.at.Match(chunk) || spent.Swap(true) {
			return true
		}
		close(sprung)
		return spring()
	})()
	select {
	case <-sprung:
	case <-ctx.Done():
	case <-time.After(patience):
	}
	if !spent.Swap(true) {
		return missed(fmt.Errorf("saw no %s", c.at))
	}
	return nil
}
