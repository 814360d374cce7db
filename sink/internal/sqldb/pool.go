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
	MinConnections     = 9 // the least that leaves each lane one, and loads, streams and reads two
)

const connectionIdleTime = time.Minute

// ConnectionsFor returns how many connections let so many loads and deliveries run at once.
func ConnectionsFor(loads, deliveries int) int {
	const chores = 2 // a drop or an index, beside the deliveries
	return max(DefaultConnections, loadShare*loads, longShare*(deliveries+chores))
}

// Each of these lanes gets one connection in so many.
const (
	loadShare   = 4
	longShare   = 5
	readShare   = 4
	streamShare = 8
)

// lane is the connections that one kind of work may use, as a semaphore that serves its waiters in order.
type lane chan struct{}

// lanes divide a store's connections, so that no kind of work can take those of another.
//
// They cannot deadlock, because whoever holds a connection waits only for one of a later lane: a transaction may stream,
// and either may read. A load also waits for the load before it, for which a connection is always left.
type lanes struct {
	heartbeats lane
	loads      lane
	short      lane // transactions on a few rows of the control tables
	long       lane // deliveries, jobs, DDL, and whatever else can take minutes
	streams    lane // queries whose rows are taken at the pace of a file or a queue
	reads      lane

	// These have no connections of their own. Each admits to the lane that it names, and leaves part of that to others.
	earlyLoads lane
	jobs       lane
	backups    lane // to streams
	bulkReads  lane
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

// bound makes the pools keep to the lanes. A database with a single writer is a file, which has no limit to protect.
func (l lanes) bound(d dialect.Dialect, connections int, write, read *sql.DB) {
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

// within runs work once it has a place in each of some lanes.
func within(ctx context.Context, lanes []lane, work func() error) error {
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
	return &driverError{fault: dialect.ConnectionLost, err: fmt.Errorf("wait for a connection to the database: %w", ctx.Err())}
}

// workKind says which lane a transaction takes.
type workKind uint8

const (
	longWork workKind = iota
	jobWork           // long, and of a length that the user chooses
	shortWork
	heartbeatWork
	loadWork
)

// admit runs a transaction in its lane. A load whose turn has not come will wait for it with a connection in hand,
// so such loads may never have them all.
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
	byKind := [...][]lane{longWork: {l.long}, jobWork: {l.jobs, l.long}, shortWork: {l.short}, heartbeatWork: {l.heartbeats}, loadWork: {l.loads}}
	return within(ctx, byKind[p.kind], transaction)
}

// applications are the stores of captured tables' databases, by URL, so that a process's feeds share their connections.
var applications = struct {
	sync.Mutex
	stores map[string]*Store
	users  map[*Store]int
}{stores: map[string]*Store{}, users: map[*Store]int{}}

// OpenApplication connects to nothing yet. Each caller closes the store by calling release.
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
		s.lanes.short = make(lane, cap(s.lanes.short)+cap(s.lanes.loads)) // nothing is loaded there
		applications.stores[url] = s
	}
	applications.users[s]++
	return s, sync.OnceValue(func() error {
		applications.Lock()
		defer applications.Unlock()
		if applications.users[s]--; applications.users[s] > 0 {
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

// AsBackup runs work once a backup may stream rows, which leaves a connection to the other streams.
func (s *Store) AsBackup(ctx context.Context, work func() error) error {
	return within(ctx, []lane{s.lanes.backups}, work)
}
