// Package dimensions has the conformance cases for dimensions and their history.
package dimensions
