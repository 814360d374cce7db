package sinktest

import (
	"bytes"
	"math"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/clean"
)

var fileTests = tests{
	"progress is stored with its bucket, or without one": func(s *site) {
		g := s.start(salesFeed)
		file := bucketer.File{
			Scope: "file/1", Path: "/in/o'neil \xff.csv", Size: 1 << 40, Hash: bucketer.Digest{1, 2, 15: 3}, Head: bytes.Repeat([]byte{0xfe}, 240),
			Modified: math.MaxInt64, Records: 2, LastRecord: math.MaxUint32, Followed: true, Inode: math.MaxUint64,
			LastStart: 1 << 39, RecordsSum: math.MaxUint32, Sample: []uint32{0, 7, math.MaxUint32},
		}
		g.must(g.commitFiles(sales(1, 2), file))
		s.equal("files", g.files(), []bucketer.File{file})

		file.Finished = true
		second := bucketer.File{Scope: file.Scope, Path: "/in/Müll.csv", Problem: "unexpected EOF"}
		g.must(g.commitFiles(nil, file))
		g.must(g.commitFiles(nil, second))
		s.equal("files", g.files(), []bucketer.File{file, second})
		g.expectSales(2)
	},

	"a follower that is behind another commits nothing": func(s *site) {
		a, b := s.start(salesFeed), s.start(salesFeed)
		a.files()
		b.files()
		a.must(a.commitFiles(sales(1, 2), bucketer.File{Scope: "a", Path: "/log", Followed: true}))
		a.must(a.commitFiles(sales(3, 3), bucketer.File{Scope: "a", Path: "/log", Followed: true}))
		b.must(b.commitFiles(sales(4, 4), bucketer.File{Scope: "whole", Path: "/csv"}))
		if b.commitFiles(sales(5, 6), bucketer.File{Scope: "b", Path: "/log", Followed: true}) == nil {
			s.Fatal("both gateways gave the file a scope")
		}

		b = s.start(salesFeed)
		s.equal("files", len(b.files()), 2)
		b.must(b.commitFiles(sales(5, 5), bucketer.File{Scope: "a", Path: "/log", Followed: true}))
		b.must(clean.Sweep(s.ctx, b.feed, 0))
		b.expectSales(5)
	},

	"a reader that has not seen another's pass over its file commits nothing": func(s *site) {
		head := []byte{1, 2, 3, 4}
		for i, pair := range [][2]bucketer.File{
			{{Scope: "short", Path: "/grown"}, {Scope: "long", Path: "/grown"}},
			{{Scope: "loaded", Path: "/log"}, {Scope: "followed", Path: "/log", Followed: true}},
			{{Scope: "followed too", Path: "/a.log", Head: head, Followed: true}, {Scope: "rotated", Path: "/a.log.1", Head: append(head, 5)}},
		} {
			a, b := s.start(salesFeed), s.start(salesFeed)
			a.files()
			b.files()
			a.must(a.commitFiles(sales(i+1, i+1), pair[0]))
			if b.commitFiles(sales(9, 9), pair[1]) == nil {
				s.Fatalf("%s was loaded as %q and as %q", pair[0].Path, pair[0].Scope, pair[1].Scope)
			}
		}
	},
}

func (g *gateway) commitFiles(messages []message, files ...bucketer.File) error {
	g.Helper()
	load := g.reserve(messages...)
	load.Files = files
	return g.ledger.Commit(g.ctx, load, nil)
}

func (g *gateway) files() []bucketer.File {
	g.Helper()
	files, err := g.ledger.Files(g.ctx)
	g.must(err)
	return files
}
