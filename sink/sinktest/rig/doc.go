// Package rig has what the topics of the conformance suite share: a test's database (Site), a gateway that the test
// drives step by step (Gateway), and the feeds and helpers that several topics use.
package rig
