package embedded

import (
	"fmt"
	"sync/atomic"

	"go.uber.org/zap"
)

// logger passes the server's log to zap, with its notices at debug level.
type logger struct {
	*zap.SugaredLogger
	// fatal receives the reason why the server could not start. The server reports that only through its logger.
	fatal   chan error
	started atomic.Bool
}

func newLogger(log *zap.Logger) *logger {
	return &logger{SugaredLogger: log.Named("nats").Sugar(), fatal: make(chan error, 1)}
}

func (l *logger) Noticef(format string, args ...any) { l.Debugf(format, args...) }
func (l *logger) Tracef(string, ...any)              {}

// Fatalf records the error. Unlike zap's Fatalf, it does not exit the process.
func (l *logger) Fatalf(format string, args ...any) {
	if l.started.Load() {
		l.Errorf(format, args...)
		return
	}
	err := fmt.Errorf(format, args...)
	for _, arg := range args {
		if cause, ok := arg.(error); ok {
			err = cause
		}
	}
	select {
	case l.fatal <- err:
	default:
	}
}
