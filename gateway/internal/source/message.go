package source

import (
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
)

// Message is what a queue hands out.
type Message struct {
	Receipt bucketer.Receipt
	Payload []byte // as received
	Body    []byte // the payload without the queue's own headers
	Charset string // what the queue or a file's mark says the text was sent in; if set, Body is now UTF-8
	Origin  string // where an operator finds the message, if the receipt does not say
	Flaw    error  // why no feed can read the message; it becomes a reject

	Subject   string // a NATS subject, or the name of a queue or file
	Headers   map[string][]string
	ArrivedAt time.Time // at the queue; zero if unknown
	Operation string    // what a captured change did: insert, update or delete
	ChangeNo  int64     // a captured change's sequence number
	// Context is what a decoder needs from the rest of a file to read this message alone, such as a CSV header.
	// Package format writes and reads it. Messages share it, so it is never changed.
	Context []byte
}
