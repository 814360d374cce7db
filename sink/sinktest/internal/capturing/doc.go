// Package capturing has the conformance cases for capturing the changes of an application's table.
package capturing
