package manifest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow/install"
)

// Separator stands between two documents.
const Separator = "---\n"

// YAML returns the document as it was written or, if it was not YAML of its own, as YAML.
func (d *Document) YAML() ([]byte, error) {
	if d.text != "" {
		return d.withNeighbours([]byte(strings.TrimLeft(strings.TrimSuffix(d.text, "\n"), "\n") + "\n")), nil
	}
	text, err := encode(newJSONTrees(string(d.JSON)).next())
	return d.withNeighbours(text), err
}

func (d *Document) withNeighbours(text []byte) []byte {
	return []byte(strings.Join(slices.Concat(d.before, []string{string(text)}, d.after), Separator))
}

// Submittable returns a copy of a job without what a server added to it.
func Submittable(job *kubeflow.Job) *kubeflow.Job {
	job = job.DeepCopy()
	job.TypeMeta, job.Status = metav1.TypeMeta{}, kubeflow.JobStatus{}
	job.UID, job.ResourceVersion, job.Generation, job.ManagedFields = "", "", 0, nil
	job.CreationTimestamp, job.DeletionTimestamp, job.DeletionGracePeriodSeconds = metav1.Time{}, nil, nil
	delete(job.Annotations, corev1.LastAppliedConfigAnnotation)
	return job
}

// Write returns a job as YAML in the given version, without the fields that would default to
// their values. From the original, if there is one, it keeps comments, order, and what was spelt out.
func Write(job *kubeflow.Job, version string, original *Document) ([]byte, error) {
	kind := job.JobKind()
	if versions := Versions(kind); !slices.Contains(versions, version) {
		return nil, fmt.Errorf("%s has no version %q, only %s", kind.Name, version, strings.Join(versions, ", "))
	}
	job = Submittable(job)
	if version != "v1alpha1" {
		// The file itself shows the order.
		kubeflow.EditLegacy(job, func(legacy *kubeflow.Legacy) { legacy.RoleOrder = nil })
	}
	object, err := install.ToVersion(job, version)
	if err != nil {
		return nil, err
	}
	data, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	want, err := decode(data)
	if err != nil {
		return nil, err
	}
	d := &draft{root: newJSONTrees(string(data)).next(), want: want, origins: map[*yaml.Node]*yaml.Node{}}
	d.root.Content = slices.Concat(pair(d.root, "apiVersion"), pair(d.root, "kind"), pair(d.root, "metadata"), pair(d.root, "spec"))
	if original == nil {
		d.prune(d.root)
		return encode(d.root)
	}
	d.trace(d.root, original.tree, original.tree)
	d.prune(d.root)
	plain, err := encode(d.root)
	if err != nil {
		return nil, err
	}
	d.imitate(original.tree)
	// The encoder misplaces comments in odd places, which must never cost a job its meaning.
	if text, err := encode(d.root); err == nil {
		if data, err := kubeyaml.YAMLToJSON(text); err == nil && d.means(data) {
			return original.withNeighbours(text), nil
		}
	}
	return original.withNeighbours(plain), nil
}

// draft is a job on its way to YAML.
type draft struct {
	root *yaml.Node
	want *kubeflow.Job
	// origins maps nodes to those of the original that they stem from.
	origins map[*yaml.Node]*yaml.Node
}

func (d *draft) means(data []byte) bool {
	got, err := decode(data)
	return err == nil && equality.Semantic.DeepEqual(got, d.want)
}

// prune removes each field that the original lacks and that the job means the same without.
func (d *draft) prune(node *yaml.Node) {
	if node.Kind != yaml.MappingNode {
		for _, item := range node.Content {
			d.prune(item)
		}
		return
	}
	for i := 0; i < len(node.Content); i += 2 {
		whole, key, value := node.Content, node.Content[i], node.Content[i+1]
		// A reader looks for these, even where they have their defaults.
		expected := key.Value == "replicas" || key.Value == "name" || key.Value == "tfReplicaType"
		if !expected && d.origins[key] == nil {
			node.Content = slices.Concat(whole[:i], whole[i+2:])
			if d.means(appendJSON(nil, d.root)) {
				i -= 2
				continue
			}
			node.Content = whole
			if key.Value == "backoffLimit" && value.Value == strconv.Itoa(int(kubeflow.UnlimitedRetries)) {
				value.LineComment = "# no limit"
			}
		}
		d.prune(value)
	}
}

func pair(mapping *yaml.Node, name string) []*yaml.Node {
	key, value := lookup(mapping, name)
	return []*yaml.Node{key, value}
}

func encode(root *yaml.Node) ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(root); err != nil {
		return nil, err
	}
	err := encoder.Close()
	return text.Bytes(), err
}
