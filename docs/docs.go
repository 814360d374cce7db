// Package docs holds the pages of the manual that the program serves.
package docs

import _ "embed"

// Operating is the page that ends with the runbook.
//
//go:embed operating.md
var Operating string
