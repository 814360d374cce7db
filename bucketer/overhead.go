package bucketer

// ContentBytes is Bytes, less what a bucket counts for merely keeping each message.
func (s Summary) ContentBytes() int64 {
	return max(s.Bytes-(s.Messages+s.Redelivered)*messageOverhead, 0)
}
