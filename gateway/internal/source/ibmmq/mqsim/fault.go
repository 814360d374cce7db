package mqsim

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq/mqi"
	"github.com/bucketgate/bucketgate/gateway/mq"
)

// Step is a point in a call at which it can fail.
type Step int

// Each step is the moment just before its call takes effect, except Committed, which is just after.
const (
	Connect Step = iota
	Open
	Get
	Browse
	Put
	Inquire
	Commit
	Committed // the commit is applied, and its answer is on the way
	Back
	Disconnect
)

// Fault decides whether a step fails. It is called at each step, on the caller's goroutine, and may block or call the
// Manager. Returning zero lets the call go on. ConnectionBroken also drops the connection, and BackedOut also backs its
// work out. At Connect, a warning comes with a working connection.
type Fault func(Step) mq.Reason

// Always fails every time that a step is reached.
func Always(step Step, reason mq.Reason) Fault {
	return func(s Step) mq.Reason {
		if s != step {
			return 0
		}
		return reason
	}
}

// Nth fails the nth time that a step is reached, counting from 1.
func Nth(n int, step Step, reason mq.Reason) Fault {
	var seen atomic.Int64
	return func(s Step) mq.Reason {
		if s != step || seen.Add(1) != int64(n) {
			return 0
		}
		return reason
	}
}

// Inject replaces the fault; nil removes it.
func (m *Manager) Inject(fault Fault) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.fault = fault
}

// DropConnections breaks every connection, as the death of a client or of the network does.
// The queue manager notices, and backs their work out, only when notice is called.
func (m *Manager) DropConnections() (notice func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var dropped []*conn
	for c := range m.conns {
		c.dead = mqi.ConnectionBroken
		dropped = append(dropped, c)
	}
	m.wake()
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		for _, c := range dropped {
			m.drop(c)
		}
	}
}

func (m *Manager) drop(c *conn) {
	c.dead = mqi.ConnectionBroken
	m.backOut(c)
	delete(m.conns, c)
}

// FreeLogSpace backs out every open unit of work, as a queue manager does when its log is full.
func (m *Manager) FreeLogSpace() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for c := range m.conns {
		if c.uncommitted() > 0 {
			m.forceBackOut(c)
		}
	}
}

func (m *Manager) forceBackOut(c *conn) {
	m.backOut(c)
	c.backedOut = true
}

// Quiesce begins a controlled shutdown: until Restart, only commits, back-outs and disconnections work.
func (m *Manager) Quiesce() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.quiescing = true
	m.wake()
}

// Restart drops every connection, loses the messages that are not persistent, and gives the rest new tokens.
func (m *Manager) Restart() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for c := range m.conns {
		m.drop(c)
	}
	for _, q := range m.queues {
		q.ready = slices.DeleteFunc(q.ready, func(message *Message) bool { return !message.Persistent })
		for _, message := range q.ready {
			if !m.config.KeepsTokens {
				message.Token = newToken()
			}
		}
	}
	m.quiescing = false
}

// Replicate copies a queue's ready messages to a recovery site. Calling failOver restarts the queue manager from that
// copy, as asynchronous disaster recovery does, so the gets that were committed in between are undone.
func (m *Manager) Replicate(name string) (failOver func()) {
	copies := m.Ready(name)
	return func() {
		m.Quiesce()
		m.DropConnections()()
		m.mu.Lock()
		q := m.queues[name]
		q.ready = nil
		for _, message := range copies {
			q.ready = append(q.ready, &message)
		}
		m.mu.Unlock()
		m.Restart()
	}
}

// travel sleeps for the round trip of one call.
func (m *Manager) travel() {
	start := time.Now()
	if m.config.RoundTrip > 0 {
		sleep(m.config.RoundTrip)
	}
	took := time.Since(start)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stats.Calls++
	m.stats.RoundTrips += took
}

func (m *Manager) injected(step Step) mq.Reason {
	m.mu.Lock()
	fault := m.fault
	m.mu.Unlock()
	if fault == nil {
		return 0
	}
	return fault(step)
}
