package config

import (
	"fmt"
	"io"
	"os"
	"strings"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/term"

	"github.com/bucketgate/bucketgate/gateway/internal/base/display"
)

// A LogLevel is the lowest severity that is logged.
type LogLevel zapcore.Level

// UnmarshalText reads a level's name.
func (l *LogLevel) UnmarshalText(text []byte) error {
	var name string
	if err := choose(&name, string(text), "debug", "info", "warn", "error"); err != nil {
		return err
	}
	return (*zapcore.Level)(l).Set(name)
}

// A LogFormat is how log lines are written. The zero value means text on a terminal and JSON elsewhere.
type LogFormat string

const (
	logJSON LogFormat = "json"
	logText LogFormat = "text"
)

// UnmarshalText reads a format's name.
func (f *LogFormat) UnmarshalText(text []byte) error {
	const console = "console" // zap's word for text
	err := choose(f, string(text), logJSON, logText, console)
	if *f == console {
		*f = logText
	}
	return err
}

// Logger returns a logger that writes each entry to w as one line.
func (s *Settings) Logger(w io.Writer) *zap.Logger {
	layout := zapcore.EncoderConfig{
		TimeKey:          "time",
		LevelKey:         "level",
		NameKey:          "logger",
		MessageKey:       "msg",
		EncodeTime:       zapcore.TimeEncoderOfLayout("2006-01-02T15:04:05.000Z07:00"),
		EncodeLevel:      zapcore.LowercaseLevelEncoder,
		EncodeDuration:   zapcore.StringDurationEncoder,
		ConsoleSeparator: "  ",
	}
	encoder := zapcore.NewJSONEncoder(layout)
	if s.LogFormat == logText || s.LogFormat == "" && isTerminal(w) {
		layout.EncodeLevel = zapcore.CapitalLevelEncoder
		encoder = zapcore.NewConsoleEncoder(layout)
	}
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(lineWriter{w})), zapcore.Level(s.LogLevel)))
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// A lineWriter escapes control characters in each log entry, which zap's text encoder does not do for the message. zap
// calls Write once per entry.
type lineWriter struct{ w io.Writer }

func (l lineWriter) Write(entry []byte) (int, error) {
	if _, err := fmt.Fprintln(l.w, display.Escape(strings.TrimSuffix(string(entry), "\n"))); err != nil {
		return 0, err
	}
	return len(entry), nil
}
