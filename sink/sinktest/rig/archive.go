package rig

import (
	"context"
	"errors"
	"strings"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/control/archiving"
	"github.com/bucketgate/bucketgate/sink/load/dedupe"
	"github.com/bucketgate/bucketgate/sink/replay"
)

// Revive is a replay option that loads a retracted bucket again.
func Revive(r *replay.Request) { r.Revive = true }

// Shelf is an archive in memory. A test edits its messages to simulate a changed feed that decodes the same bytes
// differently.
type Shelf struct {
	Buckets map[int64]*shelved
	Resent  bucketer.Receipts
	Crash   bool // makes loads fail between archiving a bucket and committing it
}

type shelved struct {
	archiving.Original
	Messages []Message
	crash    bool
}

// ShelfID is the archive id of every Shelf.
const ShelfID = "shelf"

// ErrCrash is the error of a load while Shelf.Crash is set.
var ErrCrash = errors.New("crash")

func (b *shelved) Prepare(original archiving.Original, _ *bucketer.Bucket) error {
	if b.Original = original; b.crash {
		return ErrCrash
	}
	return nil
}

func (*shelved) ArchiveID() string { return ShelfID }

func (*shelved) Committed() error { return nil }

// Load archives and commits a bucket, and returns its id.
func (sh *Shelf) Load(g *Gateway, messages ...Message) int64 {
	g.Helper()
	load, b := g.Reserve(messages...), &shelved{Messages: messages, crash: sh.Crash}
	load.Archive = b
	if err := g.Ledger.Commit(g.Ctx, load, nil); !errors.Is(err, ErrCrash) {
		g.Must(err)
	}
	if sh.Buckets == nil {
		sh.Buckets = map[int64]*shelved{}
	}
	sh.Buckets[load.ID] = b
	return load.ID
}

// Reread replaces old with now in every archived message, to simulate a changed feed.
func (sh *Shelf) Reread(old, now string) {
	for _, b := range sh.Buckets {
		for _, m := range b.Messages {
			m.Rows[0] = strings.Replace(m.Rows[0], old, now, 1)
		}
	}
}

// RebuildOn starts a feed on an empty database that uses this archive.
func (sh *Shelf) RebuildOn(s *Site, file string) *Gateway {
	s.Helper()
	g, highest := NewSite(s.T, s.Harness).Start(file), int64(0)
	for id := range sh.Buckets {
		highest = max(highest, id)
	}
	behind, err := archiving.Inherit(s.Ctx, g.Feed, highest, highest)
	s.Must(err)
	s.Equal("behind", behind, true)
	return g
}

// TryReplay replays an archived bucket, and returns any error.
func (sh *Shelf) TryReplay(g *Gateway, id int64, options ...func(*replay.Request)) (replay.Result, error) {
	replay := replay.Request{Original: sh.Buckets[id].Original, Contents: g.Fill(sh.Buckets[id].Messages...).Bucket}
	for _, option := range options {
		option(&replay)
	}
	return sh.Replayer(g).Replay(g.Ctx, replay)
}

// Replayer returns a replayer that knows of the shelf's resent rejects.
func (sh *Shelf) Replayer(g *Gateway) *replay.Replayer {
	return &replay.Replayer{Feed: g.Feed, Resent: func(context.Context) (*bucketer.Receipts, error) { return &sh.Resent, nil }}
}

// Replay is TryReplay for a replay that must succeed.
func (sh *Shelf) Replay(g *Gateway, id int64, options ...func(*replay.Request)) replay.Result {
	g.Helper()
	done, err := sh.TryReplay(g, id, options...)
	g.Must(err)
	return done
}

// Archived returns buckets in the form that dedupe reads them in.
func (sh *Shelf) Archived(g *Gateway, ids ...int64) (archive []dedupe.ArchivedBucket) {
	for _, id := range ids {
		b := sh.Buckets[id]
		read := func() (archiving.Original, *bucketer.Bucket, error) {
			return b.Original, g.Fill(b.Messages...).Bucket, nil
		}
		archive = append(archive, dedupe.ArchivedBucket{ID: id, StartedAt: b.StartedAt, Read: read})
	}
	return archive
}

// ReplayInTurn replays the given buckets one after another, as one `bucketgate replay` does.
func (sh *Shelf) ReplayInTurn(g *Gateway, ids ...int64) {
	g.Helper()
	replayer := sh.Replayer(g)
	replayer.Keys.Archive = sh.Archived(g, ids...)
	for _, b := range replayer.Keys.Archive {
		original, contents, err := b.Read()
		g.Must(err)
		_, err = replayer.Replay(g.Ctx, replay.Request{Original: original, Contents: contents})
		g.Must(err)
	}
}
