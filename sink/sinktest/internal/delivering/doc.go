// Package delivering has the conformance cases for deliveries: their order, their targets, and changes to a feed.
package delivering
