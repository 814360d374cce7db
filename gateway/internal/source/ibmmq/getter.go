package ibmmq

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq/mqi"
	"github.com/bucketgate/bucketgate/gateway/mq"
)

const (
	openToGet = mqi.OpenInputShared | mqi.OpenNoReadAhead
	// The queue manager is not asked to convert, so that a payload and its receipt never depend on who reads them.
	getOptions = mqi.GetSyncpoint | mqi.GetWait | mqi.GetNoProperties

	bufferBytesAtFirst = 4 << 10
	// bufferBytesKept bounds the buffer that a connection keeps between buckets, so that one huge message does not pin
	// memory.
	bufferBytesKept = 256 << 10
)

// getter is a connection that gets messages. One goroutine uses it at a time.
type getter struct {
	connection
	uncommitted int  // messages in its unit of work
	full        bool // the unit of work can take no more
	buffer      []byte
	decoder     decoder
}

func (s *Source) newGetter(ctx context.Context) (*getter, error) {
	conn, err := s.open(ctx, openToGet, getting)
	if err != nil {
		return nil, err
	}
	return &getter{connection: conn, buffer: make([]byte, bufferBytesAtFirst), decoder: decoder{queue: s.queue}}, nil
}

// get takes the next message into the unit of work. The message is valid until the next get.
func (g *getter) get(deadline time.Time) (*source.Message, error) {
	for {
		var md mq.Descriptor // fresh each time: an id left in it would select that message alone
		length, err := g.queue.Get(&md, getOptions, max(time.Until(deadline), 0), g.buffer)
		switch {
		case err == nil:
			g.uncommitted++
			return g.decoder.decode(&md, g.buffer[:length]), nil
		case errors.Is(err, mqi.BufferTooSmall) && length > len(g.buffer):
			// The buffer gets no spare room: one longer than the channel's MAXMSGL is refused, whatever the message.
			g.buffer = make([]byte, length)
		case errors.Is(err, mqi.DataLengthError):
			return nil, fmt.Errorf("%d bytes asked for, %w", len(g.buffer), err)
		default:
			return nil, err
		}
	}
}

// reset readies a getter whose unit of work was committed for another bucket.
func (g *getter) reset() {
	g.uncommitted, g.full = 0, false
	if len(g.buffer) > bufferBytesKept {
		g.buffer, g.decoder = make([]byte, bufferBytesAtFirst), decoder{queue: g.decoder.queue}
	}
}
