package bucketer

import "fmt"

// Claim says which warehouse owns a feed's position in a queue. The warehouse renews it every few seconds, and then
// writes it to the queue. A copy of the database is detected because its claim is older than the queue's.
type Claim struct {
	Owner      string
	Generation int64
	Token      string // random at each renewal, so that two copies of a database never make the same claim
}

func (c Claim) String() string { return fmt.Sprint(c.Owner, " ", c.Generation, " ", c.Token) }

// ParseClaim reads what String wrote.
func ParseClaim(text string) (c Claim, err error) {
	_, err = fmt.Sscan(text, &c.Owner, &c.Generation, &c.Token)
	return c, err
}

// Covers reports whether the other claim is this one, or an earlier one of the same owner.
func (c Claim) Covers(other Claim) bool {
	return c == other || c.Owner == other.Owner && c.Generation > other.Generation
}
