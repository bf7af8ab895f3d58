//go:build libmpi

package libmpi

import (
	"debug/elf"
	"os"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/tests/jobtest"
)

func TestChapters(t *testing.T) {
	t.Parallel()
	for _, name := range []string{
		"p2p", "requests", "datatypes", "collectives", "reductions", "groups", "attributes", "intercomms", "topologies",
		"info", "errors", "environment", "conversions", "profiling", "badinput", "stubs",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, ranks := range []int{1, 2, 4} {
				if ranks == 1 && name == "intercomms" {
					continue
				}
				t.Run(strconv.Itoa(ranks), func(t *testing.T) {
					t.Parallel()
					passes(t, jobtest.Job{}, on(ranks, compiled(t, name))...)
				})
			}
			t.Run("3", func(t *testing.T) {
				t.Parallel()
				everyWay(t, func(t *testing.T) []string { return on(3, compiled(t, name)) })
			})
		})
	}
}

func TestEveryFunctionOfTheHeaderIsExported(t *testing.T) {
	t.Parallel()
	lib, err := elf.Open(library(t))
	require.NoError(t, err)
	defer lib.Close() //nolint:errcheck // it was only read
	symbols, err := lib.DynamicSymbols()
	require.NoError(t, err)
	exported := map[string]bool{}
	for _, symbol := range symbols {
		exported[symbol.Name] = symbol.Section != elf.SHN_UNDEF
	}

	prototypes, err := os.ReadFile(build(t, "prototypes", "gcc", "-fsyntax-only", "-aux-info", "prototypes", "-I", include(t), "-x", "c", include(t)+"/mpi.h"))
	require.NoError(t, err)
	declared := regexp.MustCompile(`(?m)\*/ extern [\w ]+ \*?(P?MPIX?_\w+) \(`).FindAllSubmatch(prototypes, -1)
	require.Greater(t, len(declared), 1000)
	for _, match := range declared {
		assert.True(t, exported[string(match[1])], "%s is not exported", match[1])
	}
}

func TestFortran(t *testing.T) {
	t.Parallel()
	installed(t, "gfortran", "/usr/bin/gfortran")
	compiler := installed(t, "libmpich-dev", "/usr/bin/mpif90.mpich")
	program := build(t, "fortran", compiler, "-o", "fortran", source(t, "testdata/fortran.f90"))
	job := onLibrary(t, program)
	job.Env = append(job.Env, "LD_BIND_NOW=1")
	passes(t, job, on(3, program)...)
}
