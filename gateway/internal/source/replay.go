package source

// Replay is a source of messages that the gateway has taken once before. They are the way to try a mended feed file,
// so the brake on rejects neither holds nor counts them.
type Replay interface {
	Source
	Replays()
}
