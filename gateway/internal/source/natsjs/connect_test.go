package natsjs

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"

	st "github.com/bucketgate/bucketgate/gateway/internal/source/sourcetest"
)

func writeFile(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	st.Must(t, os.WriteFile(path, content, 0o600))
	return path
}

// selfSigned returns one certificate for server, client and authority alike.
func selfSigned(t *testing.T) (certFile, keyFile string, config *tls.Config) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	st.Must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	st.Must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	st.Must(t, err)
	certFile = writeFile(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}))
	keyFile = writeFile(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	config, err = server.GenTLSConfig(&server.TLSConfigOpts{CertFile: certFile, KeyFile: keyFile, CaFile: certFile, Verify: true})
	st.Must(t, err)
	return certFile, keyFile, config
}

func TestLogins(t *testing.T) {
	cert, key, tlsConfig := selfSigned(t)
	user, err := nkeys.CreateUser()
	st.Must(t, err)
	seed, _ := user.Seed()
	public, _ := user.PublicKey()
	for setting, c := range map[string]struct {
		server       *server.Options
		right, wrong Options
	}{
		"_PASSWORD": {&server.Options{Username: "u", Password: "p"}, Options{User: "u", Password: "p"}, Options{User: "u", Password: "hush"}},
		"_TOKEN":    {&server.Options{Authorization: "t", JetStreamDomain: "hub"}, Options{Token: "t", Domain: "hub"}, Options{Token: "hush"}},
		"_NKEY":     {&server.Options{Nkeys: []*server.NkeyUser{{Nkey: public}}}, Options{NKeyFile: writeFile(t, seed)}, Options{NKeyFile: "hush"}},
		"_CA":       {&server.Options{TLSConfig: tlsConfig, TLSVerify: true, TLSTimeout: 30}, Options{CAFile: cert, CertFile: cert, KeyFile: key}, Options{}},
	} {
		t.Run(setting, func(t *testing.T) {
			c.right.URL = startServer(t, c.server).ClientURL()
			c.wrong.URL = c.right.URL
			src := newSource(t, c.right)
			st.Publish(t, src, st.Numbers(1, 3))
			st.Open(t, src, 3).Load(st.Numbers(1, 3))
			_, err := newSource(t, c.wrong).Check(t.Context(), needs(t))
			wantSetupError(t, err, setting)
			if strings.Contains(fmt.Sprint(err), "hush") {
				t.Errorf("%v shows the secret", err)
			}
		})
	}
}

func TestURLKeepsItsSecret(t *testing.T) {
	for _, url := range []string{"nats://u:hush@h", "hush@h:1", "nats://u:hush%zz@h", "nats://hush/x@h", "nats://hush,x@h", "nats://u:hush#@h"} {
		if place, err := (Options{URL: url}).place(); strings.Contains(fmt.Sprint(place, err), "hush") {
			t.Errorf("%s: %q, %v", url, place, err)
		}
	}
}

func TestClusterOutlivesItsLeader(t *testing.T) {
	var listeners []net.Listener
	var routes, urls []string
	for range 3 {
		l, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		st.Must(t, err)
		listeners, routes = append(listeners, l), append(routes, "nats://"+l.Addr().String())
	}
	var nodes []*server.Server
	for i, l := range listeners {
		st.Must(t, l.Close())
		node := startServer(t, &server.Options{
			ServerName: fmt.Sprint("node", i), Routes: server.RoutesFromStr(strings.Join(routes, ",")),
			Cluster: server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: l.Addr().(*net.TCPAddr).Port},
		})
		nodes, urls = append(nodes, node), append(urls, node.ClientURL())
	}
	src := newSource(t, Options{URL: strings.Join(urls, ","), AckWait: 3 * time.Second})
	available := func() bool {
		session, err := src.Open(t.Context(), needs(t))
		return err == nil && session.Close() == nil
	}
	st.Eventually(t, "a leader", func() bool {
		return slices.ContainsFunc(nodes, func(s *server.Server) bool { return len(s.JetStreamClusterPeers()) == 3 })
	})
	st.Eventually(t, "the stream", available)
	st.Publish(t, src, st.Numbers(1, 20))
	session := st.Open(t, src, 10)
	if stream, err := clientOf(session).streamInfo(t.Context()); err != nil || stream.Config.Replicas != 3 {
		t.Fatalf("created %+v, %v; want three replicas by default", stream, err)
	}
	session.Load(st.Numbers(1, 10))
	// A new leader sends again what it has not yet seen acknowledged.
	st.Eventually(t, "every node to remove the first ten", func() bool {
		return !slices.ContainsFunc(nodes, func(s *server.Server) bool {
			stored, err := s.Jsz(nil)
			return err != nil || stored.Messages != 10
		})
	})
	before := session.Expect(st.Numbers(11, 20))
	kill(session)
	st.Must(t, session.Close())

	nodes[slices.IndexFunc(nodes, func(s *server.Server) bool { return s.JetStreamIsStreamLeader("$G", "SALES") })].Shutdown()
	st.Eventually(t, "the stream", available)
	if after := st.Open(t, src, 10).Expect(st.Numbers(11, 20)); !slices.Equal(after.Receipts, before.Receipts) {
		t.Errorf("receipts changed from %v to %v", before.Receipts, after.Receipts)
	}
}
