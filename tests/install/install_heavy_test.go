//go:build heavy

package install

import (
	"archive/zip"
	"bytes"
	"context"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	module  = "github.com/nempi/nempi"
	mpirun  = module + "/cmd/mpirun"
	version = "v0.1.0"
	root    = "../.."

	// patience is for one command, which may compile the standard library.
	patience = 5 * time.Minute
)

// A user has a directory with the README's program, an empty module cache, no C
// compiler and no network. The module's dependencies come from this test's own cache.
type user struct {
	*testing.T
	dir string
	env []string
}

func newUser(t *testing.T) *user {
	u := &user{T: t, dir: t.TempDir()}
	u.env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "NEMPI_") || strings.HasPrefix(entry, "GIT_")
	})
	u.run(root, "go", "mod", "download") // does nothing after go test ./...
	cache := strings.TrimSpace(u.run(root, "go", "env", "GOMODCACHE"))
	u.env = append(u.env, "GOENV=off", "GOWORK=off", "GOTOOLCHAIN=local", "CGO_ENABLED=0",
		"GOMODCACHE="+t.TempDir(), "GOFLAGS=-modcacherw -trimpath", // so it can be removed, and its builds are cached
		"GOPROXY="+fileURL(filepath.Join(cache, "cache", "download")), "GOSUMDB=off", "GOPRIVATE=", "GONOPROXY=",
		"GIT_CONFIG_GLOBAL="+filepath.Join(t.TempDir(), "gitconfig"), "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file")

	readme, err := os.ReadFile(filepath.Join(root, "README.md"))
	require.NoError(t, err)
	program := regexp.MustCompile("(?ms)^```go\n(.*?)^```").FindSubmatch(readme)
	require.NotNil(t, program, "README.md has no Go block")
	write(t, filepath.Join(u.dir, "main.go"), program[1])
	u.goCommand("mod", "init", "hello")
	return u
}

func (u *user) run(dir, name string, args ...string) string {
	u.Helper()
	ctx, cancel := context.WithTimeout(u.Context(), patience)
	defer cancel()
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.Env, cmd.Stderr, cmd.WaitDelay = dir, u.env, &stderr, time.Second
	output, err := cmd.Output()
	require.NoError(u, err, "%s\n%s", cmd, &stderr)
	return string(output)
}

func (u *user) goCommand(args ...string) string {
	u.Helper()
	return u.run(u.dir, "go", args...)
}

func (u *user) get() {
	u.goCommand("get", module+"/mpi")
	u.goCommand("get", "-tool", mpirun)
}

// runsTheProgram checks the job's output, and that mpirun reports the given build.
func (u *user) runsTheProgram(build string) {
	lines := strings.Split(strings.TrimSpace(u.goCommand("tool", "mpirun", "-n", "4", ".")), "\n")
	require.ElementsMatch(u, []string{"0 of 4 sees 6", "1 of 4 sees 6", "2 of 4 sees 6", "3 of 4 sees 6"}, lines)
	require.Equal(u, "mpirun (nempi) "+build+" "+runtime.Version()+" "+runtime.GOOS+"/"+runtime.GOARCH+"\n",
		u.goCommand("tool", "mpirun", "-version"))
}

func fileURL(path string) string { return (&url.URL{Scheme: "file", Path: path}).String() }

func write(t *testing.T, path string, data []byte) {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o777))
	require.NoError(t, os.WriteFile(path, data, 0o666))
}

// source returns the module's files by name: the tree, less hidden files and other modules.
func source(t *testing.T) map[string][]byte {
	tree, files := os.DirFS(root), map[string][]byte{}
	require.NoError(t, fs.WalkDir(tree, ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		hidden := strings.HasPrefix(d.Name(), ".")
		if d.IsDir() {
			if _, err := fs.Stat(tree, name+"/go.mod"); hidden || err == nil {
				return fs.SkipDir
			}
		} else if !hidden && d.Type().IsRegular() {
			files[name], err = fs.ReadFile(tree, name)
		}
		return err
	}))
	return files
}

func checkout(t *testing.T) string {
	dir := t.TempDir()
	for name, data := range source(t) {
		write(t, filepath.Join(dir, name), data)
	}
	return dir
}

func TestHeavyInstallFromAGitURL(t *testing.T) {
	u, repo := newUser(t), checkout(t)
	u.run(repo, "git", "init", "-q")
	u.run(repo, "git", "add", ".")
	u.run(repo, "git", "-c", "user.name=test", "-c", "user.email=test@invalid", "commit", "-qm", "Release")
	u.run(repo, "git", "tag", version)

	u.run(u.dir, "git", "config", "--global", "url."+fileURL(repo)+".insteadOf", "https://"+module)
	u.env = append(u.env, "GOPRIVATE="+module)
	u.get()
	u.runsTheProgram(version)
}

func TestHeavyInstallFromAProxy(t *testing.T) {
	u, proxy, files := newUser(t), t.TempDir(), source(t)
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for name, data := range files {
		f, err := w.Create(module + "@" + version + "/" + name)
		require.NoError(t, err)
		_, err = f.Write(data)
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	for name, data := range map[string][]byte{
		"list":            []byte(version + "\n"),
		version + ".info": []byte(`{"Version":"` + version + `"}`),
		version + ".mod":  files["go.mod"],
		version + ".zip":  archive.Bytes(),
	} {
		write(t, filepath.Join(proxy, module, "@v", name), data)
	}

	u.env = append(u.env, "GOPROXY="+fileURL(proxy)+","+strings.TrimSpace(u.goCommand("env", "GOPROXY")))
	u.get()
	u.runsTheProgram(version)
}

func TestHeavyInstallFromACheckout(t *testing.T) {
	u, dir := newUser(t), checkout(t)
	u.goCommand("mod", "edit", "-replace", module+"="+dir, "-require", module+"@v0.0.0", "-tool", mpirun)
	u.goCommand("mod", "tidy")
	u.runsTheProgram("(devel)")
}
