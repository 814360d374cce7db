package table

import "github.com/bucketgate/bucketgate/gateway/internal/source"

// SettledTo returns the number up to which a session no longer asks for entries.
func SettledTo(s source.Session) uint64 { return uint64(s.(*session).reader.Settled()) }
