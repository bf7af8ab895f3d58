//go:build heavy

package mpi_test

import (
	"testing"

	"github.com/nempi/nempi/internal/job"
)

// These are the long forms of tests that every run has.

func TestHeavyCollectivesAcrossHostsMatchTheModel(t *testing.T) {
	acrossHosts(t, job.Settings{},
		[]int{0, 0, 0, 0, 0, 1, 2, 2, 2}, []int{0, 1, 1, 2, 3, 3, 4, 5}, // consecutive
		[]int{0, 1, 0, 1}, []int{0, 1, 2, 1, 0, 0, 3, 4}, // interleaved
		[]int{0, 1, 2, 3, 4})
}

func TestHeavyCollectivesOfUnevenPartsMatchTheModel(t *testing.T) { unevenPartsOn(t, 6) }

func TestHeavyCollectivesOfManyRanksMatchTheModel(t *testing.T) { collectivesOfMany(t, 100, 130) }

func TestHeavyLongCollectivesDoNotAllocate(t *testing.T) {
	collectiveAllocations(t, []int{0, 0, 0, 0, 0}, 20_000)
	collectiveAllocations(t, []int{0, 0, 1, 1, 1}, 20_000)
}

func TestHeavyDatatypeCases(t *testing.T) { datatypeCases(t, 1) }

func TestHeavyHundredThousandDups(t *testing.T) { manyDups(t, 100_000) }
