// Package docs tests the manual: its Go compiles, and its links lead somewhere.
//
// A go block may be a whole file, some declarations, or some statements. The
// last two may use the imports and the names in testdata/scope.go, and a line of
// "..." stands for statements left out.
package docs
