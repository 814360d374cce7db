package source

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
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
	ChangeNo  int64     // its place among the table's changes
	// Context is what a decoder needs from the rest of a file to read this message alone, such as a CSV header.
	// Package format writes and reads it. Messages share it, so it is never changed.
	Context []byte
}

const envelopeVersion = 1

// envelope is stored, so its fields may only be added to. Senders' texts are bytes, which JSON keeps exactly.
type envelope struct {
	Version   int         `json:"version"`
	Subject   []byte      `json:"subject,omitempty"`
	Headers   [][2][]byte `json:"headers,omitempty"`
	ArrivedAt time.Time   `json:"arrived_at,omitzero"`
	Operation string      `json:"operation,omitempty"`
	ChangeNo  int64       `json:"change_no,omitempty"`
	Context   []byte      `json:"context,omitempty"`
	Charset   string      `json:"charset,omitempty"`
	Flaw      string      `json:"flaw,omitempty"`
	OwnBody   bool        `json:"own_body,omitempty"`
	Body      []byte      `json:"body,omitempty"`
}

// Envelope returns all that Restore needs beside the payload. It leaves out the receipt and the origin.
func (m *Message) Envelope() []byte {
	e := envelope{Version: envelopeVersion, Subject: []byte(m.Subject), Context: m.Context, Charset: m.Charset}
	e.Operation, e.ChangeNo = m.Operation, m.ChangeNo
	if year := m.ArrivedAt.UTC().Year(); year >= 1 && year <= 9999 {
		e.ArrivedAt = m.ArrivedAt.UTC()
	}
	for name, values := range m.Headers {
		for _, value := range values {
			e.Headers = append(e.Headers, [2][]byte{[]byte(name), []byte(value)})
		}
	}
	if m.Flaw != nil {
		e.Flaw = m.Flaw.Error()
	}
	if !bytes.Equal(m.Body, m.Payload) {
		e.OwnBody, e.Body = true, m.Body
	}
	stored, _ := json.Marshal(e) // only a year out of range could fail
	return stored
}

// Restore makes a message again from its payload and its envelope, which may be empty. It keeps payload.
// A flaw comes back too: such a payload may be only a part of what was sent.
func Restore(payload, stored []byte) (*Message, error) {
	m := &Message{Payload: payload, Body: payload}
	if len(stored) == 0 {
		return m, nil
	}
	var e envelope
	if err := json.Unmarshal(stored, &e); err != nil {
		return nil, fmt.Errorf("the message's envelope is damaged: %w", err)
	}
	if e.Version != envelopeVersion {
		return nil, fmt.Errorf("the message's envelope has version %d, and this gateway reads version %d", e.Version, envelopeVersion)
	}
	m.Subject, m.ArrivedAt, m.Context, m.Charset = string(e.Subject), e.ArrivedAt, e.Context, e.Charset
	m.Operation, m.ChangeNo = e.Operation, e.ChangeNo
	for _, header := range e.Headers {
		if m.Headers == nil {
			m.Headers = map[string][]string{}
		}
		m.Headers[string(header[0])] = append(m.Headers[string(header[0])], string(header[1]))
	}
	if e.Flaw != "" {
		m.Flaw = errors.New(e.Flaw)
	}
	if e.OwnBody {
		m.Body = e.Body
	}
	return m, nil
}
