package admin

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
)

// archive is a backup: a v1 List of jobs in JSON, in which a file that was cut short cannot pass for whole.
type archive struct {
	// migration identifies the migration that wrote the backup, if one did.
	migration string
	jobs      []*unstructured.Unstructured
}

// write replaces the file all at once, and returns when it is on disk. Jobs hold
// secrets in their environment, so only the user can read it.
func (a *archive) write(path string) error {
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return fmt.Errorf("writing the backup: %w", err)
	}
	defer func() { _ = os.Remove(file.Name()) }()
	if err = errors.Join(a.encode(file), file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return fmt.Errorf("writing the backup: %w", err)
	}
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_, _ = dir.Sync(), dir.Close() // Not every system can sync a folder.
	}
	return nil
}

// encode writes one job a line, for grep and diff.
func (a *archive) encode(file io.Writer) error {
	out := bufio.NewWriter(file) // Its first error comes back from Flush.
	_, _ = out.WriteString(`{"apiVersion":"v1","kind":"List",`)
	if a.migration != "" {
		_, _ = fmt.Fprintf(out, `"migration":%s,`, toJSON(a.migration))
	}
	_, _ = out.WriteString(`"items":[`)
	separator := "\n"
	for _, job := range a.jobs {
		_, _ = fmt.Fprintf(out, "%s%s", separator, toJSON(job.Object))
		separator = ",\n"
	}
	_, _ = out.WriteString("\n]}\n")
	return out.Flush()
}

// readArchive also takes a List as `kubectl get -o yaml` or `-o json` prints it.
func readArchive(path string) (*archive, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading the backup: %w", err)
	}
	var list struct {
		Kind      string   `json:"kind"`
		Migration string   `json:"migration"`
		Items     []fields `json:"items"`
	}
	if !bytes.HasPrefix(data, []byte("{")) {
		data, err = yamlToJSON(data)
	}
	if err == nil {
		err = json.Unmarshal(data, &list)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is damaged, or is not a backup: %w", path, err)
	} else if list.Kind != "List" || list.Items == nil {
		return nil, fmt.Errorf("%s is not a backup: it must be one List of jobs, as `kubectl train backup` writes", path)
	}
	a := &archive{migration: list.Migration}
	seen := map[string]bool{}
	for i, item := range list.Items {
		job := &unstructured.Unstructured{Object: item}
		kind := kubeflow.FindKind(job.GetKind())
		switch {
		case kind == nil || kind.Name != job.GetKind() || job.GroupVersionKind().Group != kubeflow.GroupName:
			return nil, fmt.Errorf("%s: items[%d] has kind %q in %q, which is not a job: remove it", path, i, job.GetKind(), job.GetAPIVersion())
		case job.GetName() == "" || job.GetNamespace() == "" || job.GetUID() == "":
			return nil, fmt.Errorf("%s: items[%d].metadata needs a name, a namespace and a uid; submit a new job with `kubectl apply`", path, i)
		case seen[describe(job)]:
			return nil, fmt.Errorf("%s: items[%d] is a second %s: remove one", path, i, describe(job))
		}
		seen[describe(job)] = true
		a.jobs = append(a.jobs, job)
	}
	return a, nil
}

// yamlToJSON also reads JSON that an editor or PowerShell has saved with a byte order mark.
func yamlToJSON(data []byte) ([]byte, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	documents := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(data)))
	list := []byte("null")
	for {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return list, nil
		} else if err == nil {
			document, err = yaml.YAMLToJSONStrict(document)
		}
		switch {
		case err != nil:
			return nil, err
		case string(list) == "null":
			list = document
		case string(document) != "null":
			return nil, errors.New("it has several documents, and must be one List")
		}
	}
}

// describe names a job, and no other job of the cluster.
func describe(job *unstructured.Unstructured) string {
	return jobName(job.GetKind(), job.GetNamespace(), job.GetName())
}

func jobName(kind, namespace, name string) string {
	return kind + " " + namespace + "/" + name
}
