// Package loading has the conformance cases for loading and cleaning: values, receipts, files and the bucket log.
package loading
