package files

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"hash/crc32"
	"io"
	"slices"

	"github.com/bucketgate/bucketgate/bucketer"
)

// A file's head is a list of checksums, one for each of its first lines. It shows whether a short file begins like a
// longer one. A hash of a fixed number of bytes could not: it might cover only a common header, or be longer than the
// file.
const (
	headLines     = 60
	headLineBytes = 1024 // a longer line counts as several
)

// content accumulates the size, hash and head of the bytes that are written to it.
type content struct {
	size int64
	hash hash.Hash
	head []byte

	lineSum   uint32
	lineBytes int
}

func newContent() *content { return &content{hash: sha256.New()} }

func (c *content) Write(data []byte) (int, error) {
	c.size += int64(len(data))
	for rest := data; len(rest) > 0 && len(c.head) < headLines*crc32.Size; {
		part := rest[:min(len(rest), headLineBytes-c.lineBytes)]
		end := bytes.IndexByte(part, '\n')
		if end >= 0 {
			part = part[:end+1]
		}
		c.lineSum = crc32.Update(c.lineSum, crc32.IEEETable, part)
		c.lineBytes, rest = c.lineBytes+len(part), rest[len(part):]
		if end >= 0 || c.lineBytes == headLineBytes {
			c.head, c.lineSum, c.lineBytes = binary.BigEndian.AppendUint32(c.head, c.lineSum), 0, 0
		}
	}
	return c.hash.Write(data)
}

func (c *content) digest() bucketer.Digest { return bucketer.Digest(c.hash.Sum(nil)) }

// describe copies the size, hash and head into f.
func (c *content) describe(f *bucketer.File) {
	f.Size, f.Hash, f.Head = c.size, c.digest(), slices.Clone(c.head)
}

// mayStart reports whether this content could be a prefix of the known file f, or equal to it.
func (c *content) mayStart(f *bucketer.File) bool {
	if c.size >= f.Size {
		return c.size == f.Size && c.digest() == f.Hash
	}
	return len(c.head) > 0 && bytes.HasPrefix(f.Head, c.head)
}

// sumUp reads a file once and returns its content. starts lists the known files that are a prefix of it, the longest
// first.
func sumUp(file io.Reader, known []*bucketer.File) (_ *content, starts []*bucketer.File, err error) {
	c := newContent()
	for _, f := range sortedBySize(known) {
		if _, err := io.Copy(c, io.LimitReader(file, f.Size-c.size)); err != nil {
			return nil, nil, err
		}
		if c.size < f.Size {
			break
		}
		if c.digest() == f.Hash {
			starts = append(starts, f)
		}
	}
	_, err = io.Copy(c, file)
	slices.Reverse(starts)
	return c, starts, err
}
