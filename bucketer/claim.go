package bucketer

import "fmt"

// Claim says which warehouse a feed's place in a queue belongs to. The warehouse renews it every few seconds, and
// then writes it on the queue. So a copy of the warehouse soon holds an earlier claim than the queue does.
type Claim struct {
	Owner      string
	Generation int64
	Token      string // random for each generation, which tells apart two copies that have both renewed
}

func (c Claim) String() string { return fmt.Sprint(c.Owner, " ", c.Generation, " ", c.Token) }

// ParseClaim reads what String wrote.
func ParseClaim(text string) (c Claim, err error) {
	_, err = fmt.Sscan(text, &c.Owner, &c.Generation, &c.Token)
	return c, err
}

// Covers reports whether the warehouse that has this claim also made the other.
func (c Claim) Covers(other Claim) bool {
	return c == other || c.Owner == other.Owner && c.Generation > other.Generation
}
