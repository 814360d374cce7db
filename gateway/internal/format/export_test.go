package format

const (
	MaxMessageBytes    = maxMessageBytes
	MaxRows            = maxRows
	MaxUnreadFields    = maxUnreadFields
	MaxUnreadNameBytes = maxUnreadNameBytes
	MaxWindowBytes     = maxWindowBytes
	OtherFields        = otherFields
	ReadBytes          = readBytes
)

func (r *Reader) ReadError() error { return r.file.In.err }

func (r *Reader) BufferBytes() int { return len(r.file.In.buffer) }
