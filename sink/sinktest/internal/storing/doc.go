// Package storing has the conformance cases for the storage of facts: partitions, indexes and backups.
package storing
