package integration

import (
	"bufio"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

func TestTheDocumentedProgramWorksFromAnotherModule(t *testing.T) {
	u := connect(t, shared, "default")
	read := func(path string) string {
		text, err := os.ReadFile("../../" + path)
		u.must(err)
		return string(text)
	}
	_, program, _ := strings.Cut(read("docs/go-client.md"), "```go\n")
	program, _, _ = strings.Cut(program, "```")
	root, err := filepath.Abs("../..")
	u.must(err)
	// The new module starts from our requirements, so that the test needs no network.
	const module = "github.com/training-apiserver/training-apiserver"
	goMod := strings.Replace(read("go.mod"), module, "example.com/submit", 1) +
		"require " + module + " v0.0.0\nreplace " + module + " => " + strconv.Quote(root) + "\n"
	dir := t.TempDir()
	u.must(errors.Join(
		os.WriteFile(dir+"/main.go", []byte(program), 0o600),
		os.WriteFile(dir+"/go.mod", []byte(goMod), 0o600),
		os.WriteFile(dir+"/go.sum", []byte(read("go.sum")), 0o600),
		clientcmd.WriteToFile(clientcmdapi.Config{
			Clusters:       map[string]*clientcmdapi.Cluster{"c": {Server: shared.Host, CertificateAuthorityData: shared.CAData}},
			AuthInfos:      map[string]*clientcmdapi.AuthInfo{"u": {ClientCertificateData: shared.CertData, ClientKeyData: shared.KeyData}},
			Contexts:       map[string]*clientcmdapi.Context{"x": {Cluster: "c", AuthInfo: "u"}},
			CurrentContext: "x",
		}, dir+"/kubeconfig"),
	))

	run := exec.CommandContext(t.Context(), "go", "run", ".")
	run.Dir, run.Env, run.Stderr = dir, append(os.Environ(), "KUBECONFIG="+dir+"/kubeconfig"), os.Stderr
	output, err := run.StdoutPipe()
	u.must(errors.Join(err, run.Start()))
	lines := bufio.NewScanner(output)
	lines.Scan()
	job := u.manifest("v2 TFJob", "")
	job.SetName(strings.TrimPrefix(lines.Text(), "created "))
	u.same(int64(2), field(u.get(job), "spec.worker.replicas"))
	u.setStatus(job, "{conditions: [{type: Succeeded, status: 'True'}]}")
	lines.Scan()
	u.same(job.GetName()+" Succeeded", lines.Text())
	u.must(run.Wait())
}
