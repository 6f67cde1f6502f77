package local_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/cache"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
)

const waitsForGo = `echo one; echo two; until [ -e go ]; do sleep 0.02; done; echo three`

func (u *user) letGo() {
	u.must(os.WriteFile(filepath.Join(u.dir, "go"), nil, 0o600))
}

func TestPodsCanBeDiscoveredSelectedAndTabled(t *testing.T) {
	t.Parallel()
	u := newUser(t, shared)
	pods := u.core.CoreV1().Pods(u.namespace)
	mapper := restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(u.core.Discovery()))
	kind, err := restmapper.NewShortcutExpander(mapper, u.core.Discovery(), nil).KindFor(schema.GroupVersionResource{Resource: "po"})
	u.must(err)
	same(t, "the kind of po", kind.Kind, "Pod")
	_, err = u.core.CoreV1().Namespaces().Get(t.Context(), u.namespace, metav1.GetOptions{})
	u.must(err)

	j := u.run("TFJob", "chief: {template: "+u.template(waitsForGo)+"}, worker: {template: "+u.template("true")+"}")
	j.eventually("the worker to succeed", func() bool { return j.await(kubeflow.JobRunning).Roles[kubeflow.Worker].Succeeded == 1 })
	for want, options := range map[string]metav1.ListOptions{
		"job-worker-0": {LabelSelector: kubeflow.ReplicaTypeLabel + "=worker"},
		"job-chief-0":  {FieldSelector: "status.phase=Running,spec.nodeName=local"},
	} {
		j.eventually("the selector to give "+want, func() bool {
			list, err := pods.List(t.Context(), options)
			u.must(err)
			return len(list.Items) == 1 && list.Items[0].Name == want
		})
	}
	table, err := u.core.CoreV1().RESTClient().Get().Namespace(u.namespace).Resource("pods").
		SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io").DoRaw(t.Context())
	u.must(err)
	contains(t, "the table", string(table), `["job-chief-0","1/1","Running","0",`)
	contains(t, "the table", string(table), `["job-worker-0","0/1","Completed","0",`)
	j.eventually("an event about the job", func() bool {
		events, err := u.core.CoreV1().Events(u.namespace).List(t.Context(), metav1.ListOptions{FieldSelector: "involvedObject.kind=TFJob,involvedObject.name=job"})
		u.must(err)
		return len(events.Items) > 0
	})

	_, err = pods.List(t.Context(), metav1.ListOptions{FieldSelector: "spec.colour=red"})
	same(t, fmt.Sprint(err, " is a bad request"), apierrors.IsBadRequest(err), true)
	_, err = pods.Get(t.Context(), "missing", metav1.GetOptions{})
	same(t, fmt.Sprint(err, " is not found"), apierrors.IsNotFound(err), true)
	contains(t, "the refusal of a write", fmt.Sprint(pods.Delete(t.Context(), "job-chief-0", metav1.DeleteOptions{})), "read-only")
}

func TestWatchesAndInformersFollowAPod(t *testing.T) {
	t.Parallel()
	u := newUser(t, shared)
	pods := u.core.CoreV1().Pods(u.namespace)
	before, err := pods.List(t.Context(), metav1.ListOptions{})
	u.must(err)
	j := u.run("TFJob", "worker: {template: "+u.template(waitsForGo)+"}")
	j.await(kubeflow.JobRunning)

	informer := informers.NewSharedInformerFactoryWithOptions(u.core, 0, informers.WithNamespace(u.namespace)).Core().V1().Pods().Informer()
	go informer.RunWithContext(t.Context())
	cache.WaitForCacheSync(t.Context().Done(), informer.HasSynced)
	same(t, "the informer's pods", fmt.Sprint(informer.GetStore().ListKeys()), "["+u.namespace+"/job-worker-0]")
	u.letGo()
	j.await(kubeflow.JobSucceeded)
	u.must(j.delete())
	j.eventually("the informer to lose the pod", func() bool { return len(informer.GetStore().ListKeys()) == 0 })

	history := func(options metav1.ListOptions, count int) (seen []watch.EventType) {
		options.TimeoutSeconds = new(int64(30))
		watcher, err := pods.Watch(t.Context(), options)
		u.must(err)
		defer watcher.Stop()
		for len(seen) < count {
			if kind := (<-watcher.ResultChan()).Type; kind != watch.Modified {
				seen = append(seen, kind)
			}
		}
		return seen
	}
	same(t, "the pod's time as Running", fmt.Sprint(history(metav1.ListOptions{ResourceVersion: before.ResourceVersion, FieldSelector: "status.phase=Running"}, 2)), "[ADDED DELETED]")
	same(t, "a watch from an earlier process", history(metav1.ListOptions{ResourceVersion: "1"}, 1)[0], watch.Error)
}

func TestLogOptions(t *testing.T) {
	t.Parallel()
	u := newUser(t, shared)
	j := u.run("TFJob", "runPolicy: {cleanPodPolicy: All}, worker: {template: "+u.template(waitsForGo)+"}")
	j.awaitOutput("worker-0", "two\n")
	for want, options := range map[string]corev1.PodLogOptions{
		"two\n":      {TailLines: new(int64(1))},
		"on":         {LimitBytes: new(int64(2))},
		"":           {SinceTime: new(metav1.NewTime(time.Now().Add(time.Hour)))},
		"one\ntwo\n": {SinceSeconds: new(int64(3600)), Container: "main"},

		"container other is not valid for pod job-worker-0":                    {Container: "other"},
		`previous terminated container "main" in pod "job-worker-0" not found`: {Previous: true},
		"tailLines must be a whole number, 0 or more":                          {TailLines: new(int64(-1))},
	} {
		same(t, "the log with "+options.String(), j.log("worker-0", options), want)
	}

	stream, err := u.core.CoreV1().Pods(u.namespace).GetLogs("job-worker-0", &corev1.PodLogOptions{Follow: true, Timestamps: true, TailLines: new(int64(1))}).Stream(t.Context())
	u.must(err)
	defer func() { u.must(stream.Close()) }()
	lines := bufio.NewReader(stream)
	line, err := lines.ReadString('\n')
	u.must(err)
	_, err = time.Parse(time.RFC3339Nano, strings.TrimSuffix(line, " two\n"))
	u.must(err)
	u.letGo()
	rest, err := io.ReadAll(lines)
	u.must(err)
	contains(t, "the rest of the stream", string(rest), "Z three\n")

	j.eventually("the pod to be cleaned up", func() bool { return len(u.pods()) == 0 })
	same(t, "the log of the pod that is gone", j.output("worker-0"), "one\ntwo\nthree\n")
}
