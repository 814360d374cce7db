// Package mqsim is a queue manager in memory, for tests. It keeps IBM MQ's rules on units of work, limits and
// warnings, fails the test on any use that could lose a message, and breaks on demand.
package mqsim

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq/mqi"
	"github.com/bucketgate/bucketgate/gateway/mq"
)

// Config is a queue manager's settings. A zero limit means IBM's default.
type Config struct {
	Name    string // the default is that of Target
	Queues  []string
	Aliases map[string]string // alias to queue

	MaxUncommitted   int  // MAXUMSGS
	MaxDepth         int  // MAXDEPTH of every queue
	MaxMessageLength int  // MAXMSGL of the channel
	MaxConnections   int  // MAXINST of the channel; zero is no limit
	NotPersistent    bool // DEFPSIST(NO) on every queue
	NoShare          bool // NOSHARE on every queue
	Clustered        bool // every queue is in a cluster
	NoBrowse         bool // the user lacks the BROWSE right
	ZOS              bool // the queue manager cannot join segments
	KeepsTokens      bool // messages have the same tokens after a restart

	// RoundTrip is added to every call.
	RoundTrip time.Duration
	// Stored, if set, is asked about each message that a commit removes, before Commit returns. False fails the test.
	Stored func(Message) bool
}

// Target is the only target that a Manager accepts. A Manager with a Config.Name expects that name instead, and the
// address NAME(1414).
var Target = mq.Target{
	QueueManager: "QM1", ConnectionName: "simulated(1414)", Channel: "DEV.APP.SVRCONN", User: "app", Password: "sim-passw0rd",
}

// Message is a message on a queue.
type Message struct {
	mq.Descriptor
	Payload []byte
	// Properties are RFH2 folders, such as "<usr><till>7</till></usr>".
	Properties []string

	place uint64 // its position in the queue, which a back-out restores
	queue *queue
}

// Manager is a queue manager. Its methods may be called concurrently.
type Manager struct {
	t      testing.TB
	config Config
	target mq.Target

	mu        sync.Mutex
	changed   chan struct{} // closed, and replaced, when a waiting get should check again
	queues    map[string]*queue
	conns     map[*conn]struct{} // the connections that the queue manager takes to be alive
	fault     Fault
	quiescing bool
	serial    uint64
	stats     Stats
}

type queue struct {
	ready           []*Message // ordered by place
	uncommittedPuts int
	reader          *conn // the last to open the queue for input
}

func (q *queue) depth() int { return len(q.ready) + q.uncommittedPuts }

// Stats says what has happened so far.
type Stats struct {
	Connected   int // open connections
	Uncommitted int // gets that are not yet committed
	Dials       int // successful connects
	Removed     int // messages that commits have removed
	BackedOut   int // messages that back-outs have returned
	LimitHits   int // calls refused with reason 2024

	Calls      int
	RoundTrips time.Duration // the measured time of all round trips
}

// New starts a queue manager.
func New(t testing.TB, config Config) *Manager {
	t.Helper()
	config.MaxUncommitted = cmp.Or(config.MaxUncommitted, 10_000)
	config.MaxDepth = cmp.Or(config.MaxDepth, 5_000)
	config.MaxMessageLength = cmp.Or(config.MaxMessageLength, 4<<20)
	m := &Manager{t: t, config: config, changed: make(chan struct{}), queues: map[string]*queue{}, conns: map[*conn]struct{}{}}
	m.target = Target
	if config.Name != "" {
		m.target.QueueManager, m.target.ConnectionName = config.Name, config.Name+"(1414)"
	}
	for _, name := range config.Queues {
		m.queues[name] = &queue{}
	}
	return m
}

// Text returns a persistent UTF-8 message with a new id, for the caller to change and Put.
func (m *Manager) Text(text string) Message {
	m.mu.Lock()
	defer m.mu.Unlock()
	md := mq.Descriptor{Format: mqi.FormatString, CCSID: mqi.CCSIDUTF8, Persistent: true}
	m.stamp(&md)
	return Message{Descriptor: md, Payload: []byte(text)}
}

const datagram = 8 // MQMT_DATAGRAM

func (m *Manager) stamp(md *mq.Descriptor) {
	m.serial++
	copy(md.ID[:], fmt.Sprintf("AMQ %-12s", m.target.QueueManager))
	binary.BigEndian.PutUint64(md.ID[16:], m.serial)
	now := time.Now().UTC()
	md.PutDate, md.PutTime = now.Format("20060102"), now.Format("150405")+now.Format(".00")[1:]
	md.Type, md.Sequence = datagram, 1
	md.Encoding = 0x222 // little-endian, as on Linux x86
}

// Put stores messages just as they are, whatever MAXDEPTH says.
func (m *Manager) Put(queue string, messages ...Message) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, message := range messages {
		message.queue = m.queues[queue]
		m.enqueue(&message)
	}
	m.wake()
}

func (m *Manager) enqueue(message *Message) {
	m.serial++
	message.place, message.Token = m.serial, newToken()
	message.queue.ready = append(message.queue.ready, message)
}

var tokens atomic.Uint64

func newToken() (token [16]byte) {
	binary.BigEndian.PutUint64(token[8:], tokens.Add(1))
	return token
}

// Clear removes a queue's ready messages, as an operator may.
func (m *Manager) Clear(queue string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.queues[queue].ready = nil
}

// Ready returns the messages that a get could take, in order.
func (m *Manager) Ready(queue string) []Message {
	m.mu.Lock()
	defer m.mu.Unlock()
	return values(m.queues[queue].ready)
}

func values(messages []*Message) []Message {
	copies := make([]Message, len(messages))
	for i, message := range messages {
		copies[i] = *message
	}
	return copies
}

// Stats returns the counts so far.
func (m *Manager) Stats() Stats {
	m.mu.Lock()
	defer m.mu.Unlock()
	stats := m.stats
	stats.Connected = len(m.conns)
	for c := range m.conns {
		stats.Uncommitted += len(c.gets)
	}
	return stats
}

func (m *Manager) wake() {
	close(m.changed)
	m.changed = make(chan struct{})
}

// backOut undoes a unit of work: its gets return to their old places.
func (m *Manager) backOut(c *conn) {
	touched := map[*queue]struct{}{}
	for _, message := range c.gets {
		message.BackoutCount++
		message.queue.ready = append(message.queue.ready, message)
		touched[message.queue] = struct{}{}
	}
	for q := range touched {
		slices.SortFunc(q.ready, func(a, b *Message) int { return cmp.Compare(a.place, b.place) })
	}
	for _, message := range c.puts {
		message.queue.uncommittedPuts--
	}
	m.stats.BackedOut += len(c.gets)
	c.gets, c.puts = nil, nil
	m.wake()
}

func (m *Manager) commit(c *conn) {
	for _, message := range c.puts {
		message.queue.uncommittedPuts--
		m.enqueue(message)
	}
	m.stats.Removed += len(c.gets)
	c.gets, c.puts = nil, nil
	m.wake()
}
