package servers

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"syscall"
)

const pgBouncerConfig = `[databases]
* = host=%s port=%s user=%s
[pgbouncer]
listen_addr = %s
listen_port = %s
unix_socket_dir =
auth_type = any
pool_mode = transaction
server_login_retry = 1
log_connections = 0
log_disconnections = 0
`

var errNoPgBouncer = errors.New("found no PgBouncer; install it with `apt-get install pgbouncer` or `brew install pgbouncer`")

// StartPgBouncer pools a user's connections to the server in transaction mode, and returns the pool's host and port.
func (p *Postgres) StartPgBouncer(ctx context.Context, user string) (_ *Process, address string, err error) {
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		if program, err = exec.LookPath("/usr/sbin/pgbouncer"); err != nil {
			return nil, "", errNoPgBouncer
		}
	}
	if address, err = FreeAddress(ctx); err != nil {
		return nil, "", err
	}
	serverHost, serverPort, _ := net.SplitHostPort(p.address)
	host, port, _ := net.SplitHostPort(address)
	config := fmt.Appendf(nil, pgBouncerConfig, serverHost, serverPort, user, host, port)
	configPath := p.dir + "-pool.ini"
	if err := errors.Join(os.WriteFile(configPath, config, 0o600), p.Own(configPath)); err != nil {
		return nil, "", err
	}
	cmd := exec.CommandContext(context.WithoutCancel(ctx), program, configPath)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: p.owner}
	process, err := startServer(ctx, cmd, p.dir+"-pool.log", func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	return process, address, err
}
