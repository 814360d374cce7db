package sqldb

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// The bounds on a store's connections.
const (
	DefaultConnections = 24
	MinConnections     = 9 // enough for two each for loads, streams and reads, and one for each other lane
)

const connectionIdleTime = time.Minute

// ConnectionsFor returns how many connections a store needs to run these numbers of loads and deliveries at once.
func ConnectionsFor(loads, deliveries int) int {
	const chores = 2 // connections for a drop and an index build that run beside the deliveries
	return max(DefaultConnections, loadShare*loads, longShare*(deliveries+chores))
}

// These divisors size the lanes: a share of 4 means a quarter of the connections.
const (
	loadShare   = 4
	longShare   = 5
	readShare   = 4
	streamShare = 8
)

// lane is a first-come, first-served semaphore for the connections that one kind of work may use.
type lane chan struct{}

// lanes divide a store's connections, so that no kind of work can starve another.
//
// They cannot deadlock, because work that has a connection waits only for a lane further down: a transaction may open a
// stream, and both may read. A load also waits for the previous load, for which a connection is always left.
type lanes struct {
	heartbeats lane
	loads      lane
	short      lane // transactions on a few rows of the control tables
	long       lane // deliveries, jobs, DDL, and whatever else can take minutes
	streams    lane // queries whose rows are consumed at the pace of a file or a queue
	reads      lane

	// The lanes below add no connections. Each limits one use of a lane above, so that part of that lane stays free.
	earlyLoads lane // limits loads
	jobs       lane // limits long
	backups    lane // limits streams
	bulkReads  lane // limits reads
}

func newLanes(connections int) lanes {
	loads, long := connections/loadShare, connections/longShare
	reads, streams := connections/readShare, max(connections/streamShare, 2)
	return lanes{
		heartbeats: make(lane, 1), loads: make(lane, loads), long: make(lane, long),
		short:   make(lane, connections-1-loads-long-reads-streams),
		streams: make(lane, streams), reads: make(lane, reads),
		earlyLoads: make(lane, loads-1), jobs: make(lane, max(long-1, 1)), bulkReads: make(lane, reads/2),
		backups: make(lane, streams-1),
	}
}

// limitPools sizes the pools to match the lanes. A single-writer database is a file, and needs no limit.
func (l lanes) limitPools(d dialect.Dialect, connections int, write, read *sql.DB) {
	if d.Traits().SingleWriter {
		return
	}
	reads := cap(l.reads) + cap(l.streams)
	for pool, most := range map[*sql.DB]int{read: reads, write: connections - reads} {
		pool.SetMaxOpenConns(most)
		pool.SetMaxIdleConns(most)
		pool.SetConnMaxIdleTime(connectionIdleTime)
	}
}

// withLanes runs work once it has a place in each of the lanes.
func withLanes(ctx context.Context, lanes []lane, work func() error) error {
	for _, l := range lanes {
		select {
		case l <- struct{}{}:
			defer l.leave()
		case <-ctx.Done():
			return noConnection(ctx)
		}
	}
	return work()
}

func (l lane) leave() { <-l }

func noConnection(ctx context.Context) error {
	return Outage(fmt.Errorf("wait for a connection to the database: %w", ctx.Err()))
}

// workKind says which share of the connections (which lane) a transaction uses.
type workKind uint8

const (
	longWork workKind = iota
	jobWork           // long work whose duration the user controls
	shortWork
	heartbeatWork
	loadWork
)

// admit waits for room in the lanes of the policy's kind of work, and then runs the transaction. A load that starts
// before the previous one has committed keeps its connection while it waits. Such early loads are limited, so that a
// connection is always left for the load that they wait for.
func (l lanes) admit(ctx context.Context, p LockPolicy, transaction func() error) error {
	if p.kind == loadWork {
		select {
		case l.earlyLoads <- struct{}{}:
			defer l.earlyLoads.leave()
		case <-p.previousCommit:
		case <-ctx.Done():
			return noConnection(ctx)
		}
	}
	byKind := [...][]lane{
		longWork: {l.long}, jobWork: {l.jobs, l.long}, shortWork: {l.short},
		heartbeatWork: {l.heartbeats}, loadWork: {l.loads},
	}
	return withLanes(ctx, byKind[p.kind], transaction)
}

// applications caches the stores of captured tables' databases by URL, so that feeds share their connections.
var applications = struct {
	sync.Mutex
	stores map[string]*Store
	users  map[*Store]int
}{stores: map[string]*Store{}, users: map[*Store]int{}}

// OpenApplication returns the store for an application's database. It does not connect yet. Each caller must call
// release, and the last one closes the store.
func OpenApplication(databases []dialect.Database, url string) (_ *Store, release func() error, err error) {
	d, connections, err := dialectOf(databases, url)
	if err != nil {
		return nil, nil, fmt.Errorf("its url: %w", err)
	}
	if d.Capturer == nil {
		return nil, nil, &SetupError{Err: errors.New("changes cannot be captured in this kind of database")}
	}
	applications.Lock()
	defer applications.Unlock()
	s := applications.stores[url]
	if s == nil {
		write, read, err := d.Capturer.OpenApplication()
		if err != nil {
			return nil, nil, &SetupError{Err: err}
		}
		s = newStore(d, connections, write, read)
		s.lanes.short = make(lane, cap(s.lanes.short)+cap(s.lanes.loads)) // an application's database has no loads
		applications.stores[url] = s
	}
	applications.users[s]++
	return s, sync.OnceValue(func() error {
		applications.Lock()
		defer applications.Unlock()
		applications.users[s]--
		if applications.users[s] > 0 {
			return nil
		}
		delete(applications.users, s)
		delete(applications.stores, url)
		return s.Close()
	}), nil
}

func connectionsOf(database dialect.Database) int {
	return max(cmp.Or(database.Connections, DefaultConnections), MinConnections)
}

// AsBackup runs work once a backup may stream rows. One connection always stays free for other streams.
func (s *Store) AsBackup(ctx context.Context, work func() error) error {
	return withLanes(ctx, []lane{s.lanes.backups}, work)
}
