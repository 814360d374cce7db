// Package replaying has the conformance cases for messages that come again: replays, retractions and dedupe.
package replaying
