// Package embedded runs a NATS server inside the gateway, on a folder that one process holds at a time.
package embedded

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"go.uber.org/zap"

	"github.com/bucketgate/bucketgate/gateway/internal/source"
)

const (
	lockFile    = "lock"
	addressFile = "address"

	maxPayload = 8 << 20
	// syncInterval bounds what a power cut can take. Syncing every message would allow only hundreds a second.
	syncInterval = time.Second
	startTimeout = time.Minute
)

// Options says where the server keeps its streams, and who may reach it.
type Options struct {
	Dir string
	// Listen is host:port, where port 0 picks a free one. If it is empty, only this process can connect.
	Listen string
	Token  string // needed to listen beyond loopback
}

// lockedError says that another server holds the folder.
type lockedError struct{ Dir string }

func (e *lockedError) Error() string {
	return fmt.Sprintf("another bucketgate process holds the queue in %s; let it finish, or set another BUCKETGATE_DATA_DIR", e.Dir)
}

// Server is a running NATS server with JetStream.
type Server struct {
	nats *server.Server
	lock *flock.Flock
	dir  string
}

// Start locks the folder and starts a server on it. A mistake in the options is a *source.SetupError.
func Start(opts Options, log *zap.Logger) (*Server, error) {
	config, err := opts.serverOptions()
	if err != nil {
		return nil, &source.SetupError{Err: err}
	}
	if err := os.MkdirAll(opts.Dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the queue's folder (BUCKETGATE_DATA_DIR): %w", err)
	}
	s := &Server{lock: flock.New(filepath.Join(opts.Dir, lockFile)), dir: opts.Dir}
	locked, err := s.lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock the queue's folder (BUCKETGATE_DATA_DIR): %w", err)
	}
	if !locked {
		return nil, &lockedError{Dir: opts.Dir}
	}
	if err := s.start(config, opts.Listen, log); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (o Options) serverOptions() (*server.Options, error) {
	config := &server.Options{
		JetStream:     true,
		StoreDir:      o.Dir,
		SyncInterval:  syncInterval,
		MaxPayload:    maxPayload,
		Authorization: o.Token,
		DontListen:    o.Listen == "",
		NoSigs:        true,
	}
	if config.DontListen {
		return config, nil
	}
	host, portText, splitErr := net.SplitHostPort(o.Listen)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if splitErr != nil || portErr != nil {
		return nil, fmt.Errorf("BUCKETGATE_NATS_LISTEN is %q, not host:port like 127.0.0.1:4222", o.Listen)
	}
	if o.Token == "" && host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return nil, fmt.Errorf("BUCKETGATE_NATS_LISTEN is %s, where other machines could read and delete the queue; "+
			"set BUCKETGATE_NATS_TOKEN, or listen on 127.0.0.1", o.Listen)
	}
	config.Host, config.Port = host, int(port)
	if port == 0 {
		config.Port = server.RANDOM_PORT
	}
	return config, nil
}

func (s *Server) start(config *server.Options, listen string, log *zap.Logger) error {
	if err := s.forgetAddress(); err != nil { // A process that was killed leaves its own.
		return err
	}
	var err error
	if s.nats, err = server.NewServer(config); err != nil {
		return fmt.Errorf("set up the embedded NATS server: %w", err)
	}
	logger := newLogger(log)
	s.nats.SetLoggerV2(logger, false, false, false)
	s.nats.Start()

	select {
	case err := <-logger.fatal:
		if errors.Is(err, syscall.EADDRINUSE) {
			return source.SetupErrorf("%s is taken; set BUCKETGATE_NATS_LISTEN to a free address, "+
				"or BUCKETGATE_NATS_URL to use a NATS server that runs there", listen)
		}
		return fmt.Errorf("start the embedded NATS server (BUCKETGATE_NATS_LISTEN, BUCKETGATE_DATA_DIR): %w", err)
	default:
	}
	if !s.nats.ReadyForConnections(startTimeout) {
		return fmt.Errorf("the embedded NATS server was not ready after %s", startTimeout)
	}
	logger.started.Store(true)
	if config.DontListen {
		return nil
	}
	return os.WriteFile(filepath.Join(s.dir, addressFile), []byte(s.nats.Addr().String()), 0o600)
}

// InProcessConn connects to the server without the network.
func (s *Server) InProcessConn() (net.Conn, error) { return s.nats.InProcessConn() }

// Close stops the server and frees the folder.
func (s *Server) Close() error {
	if !s.lock.Locked() {
		return nil
	}
	err := s.forgetAddress()
	if s.nats != nil {
		s.nats.Shutdown()
		s.nats.WaitForShutdown()
	}
	return errors.Join(err, s.lock.Unlock())
}

func (s *Server) forgetAddress() error {
	if err := os.Remove(filepath.Join(s.dir, addressFile)); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}
