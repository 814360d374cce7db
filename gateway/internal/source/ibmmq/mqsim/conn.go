package mqsim

import (
	"bytes"
	"cmp"
	"sync/atomic"

	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq/mqi"
	"github.com/bucketgate/bucketgate/gateway/mq"
)

const platformUnix = 3 // MQPL_UNIX

type conn struct {
	m    *Manager
	busy atomic.Bool

	// Guarded by m.mu.
	gets, puts []*Message
	backedOut  bool      // the queue manager has backed the work out, and the client has not yet called Commit or Back
	dead       mq.Reason // what every call returns from now on
}

func (c *conn) uncommitted() int { return len(c.gets) + len(c.puts) }

// Dial is an mq.Dialer.
func (m *Manager) Dial(target mq.Target, options mq.ConnectOptions) (mq.Conn, error) {
	if options&mqi.ConnectNoReconnect == 0 {
		m.t.Errorf("mqsim: automatic reconnection is not disabled")
	}
	m.travel()
	reason := m.injected(Connect)
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case reason != 0 && reason != mqi.TLSAlreadyInitialized:
		return nil, reason
	case target.ConnectionName != m.target.ConnectionName:
		return nil, mqi.HostUnavailable
	case target.Channel != Target.Channel:
		return nil, mqi.UnknownChannel
	case target.QueueManager != m.target.QueueManager && target.QueueManager != "":
		return nil, mqi.UnknownManager
	case target.User != Target.User || target.Password != Target.Password:
		return nil, mqi.NotAuthorized
	case m.quiescing:
		return nil, mqi.ManagerQuiescing
	case m.config.MaxConnections > 0 && len(m.conns) >= m.config.MaxConnections:
		return nil, mqi.ChannelUnavailable
	}
	c := &conn{m: m}
	m.conns[c] = struct{}{}
	m.stats.Dials++
	return c, asError(reason)
}

// DialAny returns an mq.Dialer that reaches each of the managers at its own address.
func DialAny(managers ...*Manager) mq.Dialer {
	return func(target mq.Target, options mq.ConnectOptions) (mq.Conn, error) {
		for _, m := range managers {
			if m.target.ConnectionName == target.ConnectionName {
				return m.Dial(target, options)
			}
		}
		return nil, mqi.HostUnavailable
	}
}

func asError(reason mq.Reason) error {
	if reason == 0 {
		return nil
	}
	return reason
}

// call makes one round trip, and runs body under the manager's lock unless a fault comes first.
func (c *conn) call(step Step, body func() mq.Reason) error {
	if c.busy.Swap(true) {
		c.m.t.Errorf("mqsim: two calls at once on one connection")
	}
	defer c.busy.Store(false)
	c.m.travel()
	return c.reach(step, body)
}

func (c *conn) reach(step Step, body func() mq.Reason) error {
	reason := c.m.injected(step)
	c.m.mu.Lock()
	defer c.m.mu.Unlock()
	switch {
	case c.dead != 0:
		return c.dead
	case reason == 0:
		reason = body()
	case reason == mqi.ConnectionBroken:
		c.m.drop(c)
	case reason == mqi.BackedOut:
		c.m.forceBackOut(c)
	}
	return asError(reason)
}

// refusal returns the reason why the connection cannot get, browse or put now, or zero.
func (c *conn) refusal(underSyncpoint bool) mq.Reason {
	switch {
	case c.dead != 0:
		return c.dead
	case c.m.quiescing:
		return mqi.ManagerQuiescing
	case !underSyncpoint:
	case c.backedOut:
		return mqi.BackedOut
	case c.uncommitted() >= c.m.config.MaxUncommitted:
		c.m.stats.LimitHits++
		return mqi.SyncpointLimit
	}
	return 0
}

func (c *conn) Open(name string, options mq.OpenOptions) (mq.Object, error) {
	base := cmp.Or(c.m.config.Aliases[name], name)
	o := &object{conn: c, options: options, isAlias: base != name}
	err := c.call(Open, func() mq.Reason {
		if c.m.quiescing {
			return mqi.ManagerQuiescing
		}
		o.queue = c.m.queues[base]
		switch {
		case o.queue == nil && name != "":
			return mqi.UnknownQueue
		case options&mqi.OpenBrowse != 0 && c.m.config.NoBrowse:
			return mqi.NotAuthorized
		case options&mqi.OpenInputShared != 0 && c.m.config.NoShare:
			if _, inUse := c.m.conns[o.queue.reader]; inUse {
				return mqi.ObjectInUse
			}
			o.queue.reader = c
		}
		return 0
	})
	if err != nil {
		return nil, err
	}
	return o, nil
}

func (c *conn) Commit() error {
	var removed []Message
	err := c.call(Commit, func() mq.Reason {
		if c.backedOut {
			c.backedOut = false
			return mqi.BackedOut
		}
		if c.m.config.Stored != nil {
			removed = values(c.gets)
		}
		c.m.commit(c)
		return 0
	})
	if err != nil {
		return err
	}
	for _, message := range removed {
		if !c.m.config.Stored(message) {
			c.m.t.Errorf("mqsim: a commit removed message %x (%.40q), which is not stored", message.ID, message.Payload)
			break
		}
	}
	return c.reach(Committed, func() mq.Reason { return 0 })
}

func (c *conn) Back() error {
	return c.call(Back, func() mq.Reason {
		c.m.backOut(c)
		c.backedOut = false
		return 0
	})
}

func (c *conn) Disconnect() error {
	return c.call(Disconnect, func() mq.Reason {
		if n := c.uncommitted(); n > 0 {
			c.m.t.Errorf("mqsim: disconnecting committed %d messages", n)
		}
		c.m.commit(c)
		c.dead = mqi.BadConnection
		delete(c.m.conns, c)
		return 0
	})
}

type object struct {
	*conn
	queue   *queue // nil for the queue manager
	options mq.OpenOptions
	isAlias bool
	cursor  uint64 // the place of the message that was browsed last
}

func (o *object) mustBeOpenFor(option mq.OpenOptions, call string) {
	if o.options&option == 0 {
		o.m.t.Errorf("mqsim: %s on an object that was not opened for it", call)
	}
}

func (o *object) Put(md *mq.Descriptor, options mq.PutOptions, payload []byte) error {
	o.mustBeOpenFor(mqi.OpenOutput, "put")
	id := md.ID
	hasID := options == mqi.PutSyncpoint && id != [len(id)]byte{}
	if !hasID && options != mqi.PutSyncpoint|mqi.PutNewID {
		o.m.t.Errorf("mqsim: a put without syncpoint or without an id")
	}
	return o.call(Put, func() mq.Reason {
		switch reason := o.refusal(true); {
		case reason != 0:
			return reason
		case len(payload) > o.m.config.MaxMessageLength:
			return mqi.DataLengthError
		case o.queue.depth() >= o.m.config.MaxDepth:
			return mqi.QueueFull
		}
		if o.m.stamp(md); hasID {
			md.ID = id
		}
		o.puts = append(o.puts, &Message{Descriptor: *md, Payload: bytes.Clone(payload), queue: o.queue})
		o.queue.uncommittedPuts++
		return 0
	})
}

func (o *object) Inquire(attribute mq.Attribute) (value int, err error) {
	o.mustBeOpenFor(mqi.OpenInquire, "inquire")
	err = o.call(Inquire, func() mq.Reason {
		// Opened for inquiry alone, a cluster queue resolves to the cluster's entry and not to the local queue.
		isClusterEntry := o.m.config.Clustered && o.options == mqi.OpenInquire
		isLocalQueue := o.queue != nil && !o.isAlias && !isClusterEntry
		switch {
		case attribute == mqi.Platform && o.queue == nil:
			value = platformUnix
			if o.m.config.ZOS {
				value = mqi.PlatformZOS
			}
		case attribute == mqi.Shareability && isLocalQueue:
			if !o.m.config.NoShare {
				value = 1
			}
		case attribute == mqi.MaxUncommitted && o.queue == nil:
			value = o.m.config.MaxUncommitted
		case attribute == mqi.CurrentDepth && isLocalQueue:
			value = o.queue.depth()
		case attribute == mqi.MaxDepth && isLocalQueue:
			value = o.m.config.MaxDepth
		case attribute == mqi.DefaultPersistence && o.queue != nil:
			if !o.m.config.NotPersistent {
				value = 1
			}
		default:
			return mqi.NoSuchAttribute
		}
		return 0
	})
	return value, err
}
