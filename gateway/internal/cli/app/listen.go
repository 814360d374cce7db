package app

import (
	"context"
	"net"
)

// Listen opens a TCP port.
func Listen(ctx context.Context, addr string) (net.Listener, error) {
	return new(net.ListenConfig).Listen(ctx, "tcp", addr)
}

// TryListening checks that a TCP address is free, by opening and closing it.
func TryListening(ctx context.Context, addr string) error {
	listener, err := Listen(ctx, addr)
	if err != nil {
		return err
	}
	return listener.Close()
}
