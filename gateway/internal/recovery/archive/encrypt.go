package archive

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/bucketgate/bucketgate/gateway/internal/base/durable"
	"github.com/bucketgate/bucketgate/schema/secret"
	"github.com/bucketgate/bucketgate/sink/control/archiving"
)

// encryptedFormat has the same header as format, so that a file can be listed and settled without a key. Its one record
// is a whole file in format, encrypted. The messages are thus compressed before they are encrypted.
var encryptedFormat = durable.Format{Kind: "encrypted-archive", Version: 1}

// WithKeys lets the archive read encrypted files, and returns it. The archive may be nil.
func (a *Archive) WithKeys(keys *secret.Keys) *Archive {
	if a != nil {
		a.keys = keys
	}
	return a
}

func placeOf(original archiving.Original) string {
	return fmt.Sprintf("archive %s %d %d", original.Feed, original.ID, original.StartedAt.UnixMicro())
}

func writeEncrypted(to io.Writer, keys *secret.Keys, original archiving.Original, plain []byte) error {
	out, err := durable.NewWriter(to, encryptedFormat, original)
	if err != nil {
		return err
	}
	if err := out.Add(keys.Seal(plain, placeOf(original))); err != nil {
		return err
	}
	return out.Close()
}

// openEncrypted reads the header of an encrypted file. For any other file it returns nil, and rewinds the file.
func openEncrypted(file io.ReadSeeker, original *archiving.Original) (*durable.Reader, error) {
	in, err := durable.NewReader(file, encryptedFormat, original)
	if errors.Is(err, durable.ErrOtherKind) {
		_, err = file.Seek(0, io.SeekStart)
	}
	return in, err
}

// decrypt returns the file within an encrypted file, and the id of its key.
func decrypt(in *durable.Reader, keys *secret.Keys, original archiving.Original) (plain []byte, key string, err error) {
	sealed, err := in.Next()
	if err != nil {
		return nil, "", errors.Join(errRecord, err)
	}
	key = secret.KeyOf(sealed)
	plain, openErr := keys.Open(sealed, placeOf(original))
	// The checksum is tested first, so that damage is not taken for a missing key.
	if _, err := in.Next(); !errors.Is(err, io.EOF) {
		return nil, "", errors.Join(errRecord, err)
	}
	return plain, key, openErr
}

// Encrypt encrypts with the newest key the files that are in clear or have another key, and counts them.
func (a *Archive) Encrypt() (count int, err error) {
	files, err := a.Files()
	if err != nil {
		return 0, failure(err)
	}
	for _, f := range files {
		changed, err := f.encrypt()
		if errors.Is(err, fs.ErrNotExist) && f.Pending {
			changed, err = f.confirmed().encrypt()
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // a cleaner may have removed the file
			return count, failure(fmt.Errorf("%s: %w", f.Path(), err))
		}
		if changed {
			count++
		}
	}
	return count, nil
}

func (f File) encrypt() (changed bool, err error) {
	content, err := os.ReadFile(f.Path())
	if err != nil {
		return false, err
	}
	var original archiving.Original
	var key string
	in, err := openEncrypted(bytes.NewReader(content), &original)
	if in != nil {
		content, key, err = decrypt(in, f.archive.keys, original)
	} else if err == nil {
		_, err = durable.NewReader(bytes.NewReader(content), format, &original)
	}
	if err != nil || key == f.archive.keys.ID() {
		return false, err
	}
	file, err := durable.Create(f.Path())
	if err != nil {
		return false, err
	}
	defer file.Discard()
	if err := writeEncrypted(file, f.archive.keys, original, content); err != nil {
		return false, err
	}
	return true, file.Commit()
}
