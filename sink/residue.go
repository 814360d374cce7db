package sink

import "context"

// retractor is the part of a target that takes a bucket back.
type retractor interface {
	// retract removes what the delivery of a bucket wrote, and says what it cannot. It runs under the deliverer's lock,
	// for a delivery that is done and had rows, or that has sent some out. The bucket's partition may be long gone.
	// The caller mends ctrl_deliverer and ctrl_bucket_deliverer, and a replay then delivers the bucket under the same id.
	retract(ctx context.Context, tx *transaction, feed *Feed, b Bucket) (residue, error)
}

// residue is what a retraction leaves in a target. The zero value is nothing.
type residue struct {
	// what tells the operator, as in "its members stay in dim_till".
	what string
	// wouldDouble says that delivering the bucket again would add to what is left, rather than replace it.
	// The delivery then stays done, and a replay passes this deliverer over.
	wouldDouble bool
}
