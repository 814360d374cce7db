// Package e2e has the end-to-end tests. They build the program bucketgate and run it as an operator would, against
// real databases and NATS servers. The harness_*_test.go files have what the tests share.
package e2e
