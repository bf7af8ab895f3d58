package api_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// layers are the project's folders, from the ground up. A package belongs to the
// longest name that holds it, and may import only that folder and earlier ones.
var layers = []string{
	"internal", "datatype", "shmseg", "shmseg/arena", "progress", "nemesis", "nemesis/tcp", "lmt", "ch3/match", "ch3/packet", "ch3/unexpected",
	"ch3/p2p", "ch3", "mpi/internal/task", "mpi/internal/observe", "mpi/internal/spec", "mpi/internal/shmcoll",
	"mpi/internal/core", "mpi/internal/coll", "mpi/internal/halo", "mpi/internal/window",
	"mpi", "mpi/rma", "mpi/am", "mpi/mpigob", "mpi/mpio", "mpi/mpitls", "mpi/mpitest", "mpi/libmpi", "mpi/internal/example", "cmd", "examples", "deploy", "tests",
}

// likeUsers are the folders that see only the public packages, as a user's program does.
var likeUsers = []string{"examples", "deploy", "cmd/internal/osu"}

func within(path string) func(folder string) bool {
	return func(folder string) bool { return strings.HasPrefix(path+"/", module+folder+"/") }
}

// layerOf returns -1 for a package that has no place.
func layerOf(path string) int {
	layer := -1
	for i, folder := range layers {
		if within(path)(folder) && (layer < 0 || len(folder) > len(layers[layer])) {
			layer = i
		}
	}
	return layer
}

func TestImportsPointDown(t *testing.T) {
	public := list(t, "{{.ImportPath}}")
	for _, line := range goList(t, "-f", `{{.Dir}}|{{.ImportPath}}|{{join .Imports "|"}}`, module+"...") {
		words := strings.Split(line, "|")
		parse(t, words[0], false)
		path := words[1]
		assert.GreaterOrEqual(t, layerOf(path), 0, "%s is in no layer", path)
		for _, imported := range words[2:] {
			assert.LessOrEqual(t, layerOf(imported), layerOf(path), "%s imports %s", path, imported)
			if strings.HasPrefix(imported, module) && slices.ContainsFunc(likeUsers, within(path)) {
				assert.Contains(t, public, imported, "%s stands where a user does", path)
			}
		}
	}
}
