package postgres

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

func parsed(t *testing.T, address string) postgres {
	t.Helper()
	t.Setenv("PGSSLMODE", "")
	d, err := newDialect(address)
	p, ok := d.Core.(postgres)
	if !ok {
		t.Fatal(err)
	}
	return p
}

// plainServer is a pipe that poses as a server at a given address. It has no TLS, and hangs up on a login.
type plainServer struct {
	net.Conn
	address net.IP
}

func (s plainServer) RemoteAddr() net.Addr { return &net.TCPAddr{IP: s.address} }

// getsLogin reports whether a server without TLS is sent the user's name.
func getsLogin(t *testing.T, p postgres, address string) (bool, error) {
	t.Helper()
	logins := make(chan struct{}, 2)
	p.config.DialFunc = func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		go func() {
			defer server.Close()
			const tlsRequest = 8
			if n, _ := server.Read(make([]byte, 1000)); n > tlsRequest {
				logins <- struct{}{}
			} else if n == tlsRequest {
				_, _ = server.Write([]byte("N"))
			}
		}()
		return plainServer{client, net.ParseIP(address)}, nil
	}
	write, read := p.pools(true)
	defer write.Close()
	defer read.Close()
	err := write.PingContext(t.Context())
	return len(logins) > 0, err
}

func TestClearTextGoesToAPublicAddressOnlyIfTheURLSaysSo(t *testing.T) {
	for _, c := range []struct {
		options, address string
		sent             bool
	}{
		{"", "203.0.113.7", false},
		{"", "2001:db8::7", false},
		{"?sslmode=disable", "203.0.113.7", true},
		{"?sslmode=prefer", "203.0.113.7", true},
		{"", "127.0.0.1", true},
		{"", "172.18.0.2", true},
		{"", "100.64.0.2", true},
	} {
		p := parsed(t, "postgres://gate@127.0.0.1/dw"+c.options)
		sent, err := getsLogin(t, p, c.address)
		if sent != c.sent || !sent && (!errors.Is(err, errClearText) || p.Classify(err) != dialect.Setup) {
			t.Errorf("%q at %s: the login was sent: %t; error: %v", c.options, c.address, sent, err)
		}
	}
}

func TestACertificateAuthorityThatIsGivenIsUsed(t *testing.T) {
	config := parsed(t, "postgres://gate@db/dw?sslrootcert="+url.QueryEscape(writeAuthority(t))).config
	if tls := config.TLSConfig; tls.InsecureSkipVerify || tls.ServerName != "db" || tls.RootCAs == nil || len(config.Fallbacks) > 0 {
		t.Errorf("the server is not verified, or there is a fallback: %+v", config)
	}
}

func writeAuthority(t *testing.T) (path string) {
	t.Helper()
	public, private, _ := ed25519.GenerateKey(nil) // the system's randomness does not fail
	template := &x509.Certificate{IsCA: true, BasicConstraintsValid: true}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	path = filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
