// Package install tests that a new user can fetch the module and run the README's
// program. Its tests carry the build tag heavy.
package install
