package embedded

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
)

// promise identifies the data that a message from the server confirms as stored.
type promise struct {
	stream   string // empty if the message names no stream
	settings bool   // true if it also confirms the settings of the stream or a consumer
}

// readFrame appends the server's next protocol message to frame. If the message could be a confirmation, it also
// returns the payload as answer. A message with a reply subject is a delivery to a consumer, and never a confirmation.
func readFrame(from *bufio.Reader, frame []byte) (_, answer []byte, err error) {
	for more := true; more; more = err == bufio.ErrBufferFull { //nolint:errorlint // ReadSlice returns it bare
		var part []byte
		part, err = from.ReadSlice('\n')
		frame = append(frame, part...)
	}
	hasHeader := bytes.HasPrefix(frame, []byte("HMSG "))
	if err != nil || !hasHeader && !bytes.HasPrefix(frame, []byte("MSG ")) {
		return frame, nil, err
	}
	// The line is MSG subject sid [reply] size, or HMSG subject sid [reply] header-size size.
	var headerSize int
	line, size, err := cutSize(bytes.TrimRight(frame, "\r\n"))
	if hasHeader && err == nil {
		line, headerSize, err = cutSize(line)
	}
	if err != nil {
		return frame, nil, fmt.Errorf("the embedded NATS server sent a message without a size: %w", err)
	}
	expectsReply := bytes.Count(line, []byte(" ")) > 2

	start, end := len(frame), len(frame)+size+len("\r\n")
	frame = slices.Grow(frame, end-start)[:end]
	if _, err := io.ReadFull(from, frame[start:]); err != nil || expectsReply {
		return frame, nil, err
	}
	return frame, frame[start+headerSize : start+size], nil
}

func cutSize(line []byte) (rest []byte, size int, err error) {
	space := bytes.LastIndexByte(line, ' ')
	size, err = strconv.Atoi(string(line[space+1:]))
	return bytes.TrimRight(line[:max(space, 0)], " "), size, err
}

// promiseOf parses an answer from the server. It reports false unless the answer confirms a publication, a part of a
// batch, or the settings of a stream or consumer.
func promiseOf(answer []byte) (promise, bool) {
	if rest, ok := bytes.CutPrefix(answer, []byte(`{"stream":`)); ok {
		quoted, _, _ := bytes.Cut(rest, []byte(`,"`))
		stream, _ := strconv.Unquote(string(quoted)) // an unparsable name is left empty, which syncs every stream
		return promise{stream: stream}, true
	}
	kind, ok := bytes.CutPrefix(answer, []byte(`{"type":"`))
	if !ok {
		return promise{}, false
	}
	kind, _, _ = bytes.Cut(kind, []byte(`"`))
	switch string(bytes.TrimPrefix(kind, []byte("io.nats.jetstream.api.v1."))) {
	case "ack":
		return promise{}, true
	case "stream_create_response", "stream_update_response", "stream_restore_response", "consumer_create_response":
		var response struct {
			OfConsumer string `json:"stream_name"`
			Config     struct {
				Name string `json:"name"`
			} `json:"config"`
		}
		err := json.Unmarshal(answer, &response)
		stream := cmp.Or(response.OfConsumer, response.Config.Name) // both are empty in an error response
		return promise{stream: stream, settings: true}, err == nil && stream != ""
	}
	return promise{}, false
}
