//go:build bench

package bench

import (
	"fmt"
	"regexp"
	"strconv"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
)

// settle lets the servers finish what an earlier step left them, so that it is not timed with the next.
const settle = 5 * time.Second

func (r *rig) storeSuspended(count int) {
	r.parallel(count, func(i int) error {
		_, err := r.jobs.Create(r.Context(), r.newJob(kubeflow.TFJobKind, fmt.Sprint("stored-", i), 4, "suspend: true"), metav1.CreateOptions{})
		return err
	})
	r.await(kubeflow.TFJobKind, count, kubeflow.JobSuspended)
}

func BenchmarkStoredJobs(b *testing.B) {
	sizes(b, 1000, func(r *rig, count int) {
		r.time("store", func() { r.storeSuspended(count) })
		r.median("list", 5, func(int) {
			_, err := r.jobs.List(r.Context(), kubeflow.TFJobKind, namespace, metav1.ListOptions{})
			r.must(err)
		})
		r.median("kubectl-get", 3, func(int) { r.run("kubectl", "get", "tfjobs") })
		r.median("plugin-list", 3, func(int) { r.run("kubectl-train", "list") })
		r.reportPeakMemory()

		r.run("../../hack/attach", "stop", "controller")
		r.submit(r.newJob(kubeflow.TFJobKind, "new", 1, ""))
		r.time("controller-restart", func() {
			r.awaitPods(1, func() { r.run("../../hack/attach", "spawn", "controller") })
		})
	})
}

func BenchmarkMPIWorkers(b *testing.B) {
	// With its launcher, the larger job is as large as a job may be.
	sizes(b, 1000, func(r *rig, size int) {
		r.time("launch", func() {
			r.awaitPods(size-1, func() { r.submit(r.newJob(kubeflow.MPIJobKind, "mpi", size-1, "")) })
		})
		time.Sleep(settle)
		r.median("plugin-status", 3, func(int) { r.run("kubectl-train", "status", "mpi") })
		r.reportPeakMemory()
	})
}

func BenchmarkWatchers(b *testing.B) {
	const edits = 500
	sizes(b, 10, func(r *rig, count int) {
		r.storeSuspended(edits)
		list, err := r.jobs.List(r.Context(), kubeflow.TFJobKind, namespace, metav1.ListOptions{Limit: 1})
		r.must(err)
		var watching sync.WaitGroup
		for range count {
			events, err := r.jobs.Watch(r.Context(), kubeflow.TFJobKind, namespace, metav1.ListOptions{ResourceVersion: list.ResourceVersion})
			r.must(err)
			watching.Go(func() {
				defer events.Stop()
				for range edits {
					if _, open := <-events.ResultChan(); !open {
						r.Error("a watch ended early")
						return
					}
				}
			})
		}
		r.time("deliver", func() {
			r.parallel(edits, func(i int) error {
				_, err := r.jobs.Patch(r.Context(), kubeflow.TFJobKind, namespace, fmt.Sprint("stored-", i),
					types.MergePatchType, []byte(`{"metadata":{"labels":{"seen":"yes"}}}`), metav1.PatchOptions{})
				return err
			})
			watching.Wait()
		})
		r.reportPeakMemory()
	})
}

func BenchmarkJobWideRestart(b *testing.B) {
	const workers = 1000
	r := newRig(b)
	var pods []string
	r.time("launch", func() {
		pods = r.awaitPods(workers, func() { r.submit(r.newJob(kubeflow.TFJobKind, "big", workers, "restartScope: Job")) })
	})
	r.parallel(workers, func(i int) error { return r.report(pods[i], "Running", `"running":{}`) })
	r.await(kubeflow.TFJobKind, 1, kubeflow.JobRunning)
	r.reportPeakMemory()
	time.Sleep(settle)
	r.time("restart", func() {
		r.awaitPods(workers, func() { r.must(r.report(pods[1], "Failed", `"terminated":{"exitCode":143}`)) })
	})
}

// A new job is timed in an empty cluster, and again among finished jobs and other people's pods.
func BenchmarkCrowdedCluster(b *testing.B) {
	for name, podNamespace := range map[string]string{"apart": metav1.NamespacePublic, "together": namespace} {
		b.Run(name, func(b *testing.B) { launchInCrowd(newRig(b), podNamespace) })
	}
}

func launchInCrowd(r *rig, podNamespace string) {
	const crowd, rounds = 10000, 31
	launch := func(name string) {
		time.Sleep(settle)
		for _, workers := range []int{4, 12, 50} {
			name := fmt.Sprint(name, "-", workers)
			r.median(name, rounds, func(round int) {
				r.awaitPods(workers, func() { r.submit(r.newJob(kubeflow.TFJobKind, fmt.Sprint(name, "-", round), workers, "")) })
			})
		}
	}
	launch("warm-up")
	launch("empty")

	r.run("../../hack/attach", "stop", "controller")
	r.parallel(crowd, func(i int) error {
		job, err := r.jobs.Create(r.Context(), r.newJob(kubeflow.TFJobKind, fmt.Sprint("done-", i), 4, ""), metav1.CreateOptions{})
		if err != nil {
			return err
		}
		now := metav1.Now()
		job.Status = kubeflow.JobStatus{ObservedGeneration: 1, StartTime: &now, CompletionTime: &now, Conditions: []metav1.Condition{
			{Type: kubeflow.JobSucceeded, Status: metav1.ConditionTrue, Reason: "TFJobSucceeded", LastTransitionTime: now},
		}}
		if _, err := r.jobs.UpdateStatus(r.Context(), job); err != nil {
			return err
		}
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("other-", i)}, Spec: job.Spec.Roles[0].Template.Spec}
		_, err = r.core.CoreV1().Pods(podNamespace).Create(r.Context(), pod, metav1.CreateOptions{})
		return err
	})
	r.run("../../hack/attach", "start", "controller")
	launch("crowded")

	time.Sleep(settle)
	before := r.writes()
	time.Sleep(6 * settle)
	idle := 0
	for series, count := range r.writes() {
		idle += count - before[series]
	}
	r.ReportMetric(float64(idle), "idle-writes")
}

var writeSeries = regexp.MustCompile(`(?m)^apiserver_request_total\{(.*resource="(?:pods|services|configmaps|secrets|events)".*verb="(?:POST|PUT|PATCH|APPLY|DELETE)".*)\} (\d+)$`)

// writes counts the requests that changed what our servers can change, leases apart, by metric series.
func (r *rig) writes() map[string]int {
	host, err := r.core.RESTClient().Get().AbsPath("/metrics").DoRaw(r.Context())
	r.must(err)
	counts := map[string]int{}
	for _, match := range writeSeries.FindAllStringSubmatch(string(host), -1) {
		counts[match[1]], _ = strconv.Atoi(match[2])
	}
	if len(counts) == 0 {
		r.Fatal("the host's metrics show no writes at all")
	}
	// Each write to our own store raises its revision.
	list, err := r.jobs.List(r.Context(), kubeflow.JAXJobKind, namespace, metav1.ListOptions{})
	r.must(err)
	counts["store"], err = strconv.Atoi(list.ResourceVersion)
	r.must(err)
	return counts
}
