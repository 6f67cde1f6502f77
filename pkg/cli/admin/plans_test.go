package admin

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
)

const (
	succeeded = `conditions: [{type: Succeeded, status: "True", lastTransitionTime: "2026-01-01T00:00:00Z"}]`
	suspended = `runPolicy: {suspend: true}`
	inQueue   = `labels: {kueue.x-k8s.io/queue-name: team}`
)

func ownedBy(job string, resource schema.GroupVersionResource, name string) *dependent {
	return &dependent{resource, metav1.ObjectMeta{
		Namespace: "ns", Name: name, Labels: map[string]string{kubeflow.JobNameLabel: job, kubeflow.OperatorNameLabel: "tfjob-controller"},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "kubeflow.org/v1", Kind: "TFJob", Name: job, UID: types.UID(job), Controller: new(true)}},
	}}
}

func loaded(t *testing.T, object *unstructured.Unstructured) savedJob {
	t.Helper()
	job, err := load(object)
	must(t, err)
	return job
}

func TestMigrationJudgesEachJob(t *testing.T) {
	pod := ownedBy("job", pods, "job-worker-0")
	unlabelled := ownedBy("job", pods, "job-worker-0")
	unlabelled.Labels = nil
	workload := ownedBy("job", schema.GroupVersionResource{Group: "kueue.x-k8s.io", Resource: "workloads"}, "w")
	for name, test := range map[string]struct {
		metadata, spec, status string
		owned                  []*dependent
		want                   string
	}{
		"running":                       {"", "", "", []*dependent{pod}, "carried"},
		"waiting in a queue":            {inQueue, suspended, "", []*dependent{workload}, "carried"},
		"finished in a queue":           {inQueue, "", succeeded, []*dependent{pod}, "carried"},
		"admitted, with no pod yet":     {inQueue, "", "", nil, "under Kueue"},
		"preempted, with pods still":    {inQueue, suspended, "", []*dependent{pod}, "under Kueue"},
		"under Kueue, with no label":    {"", "", "", []*dependent{workload}, "under Kueue"},
		"with pods of an older release": {"", "", "", []*dependent{unlabelled}, "lacks the labels"},
		"invalid":                       {"", "successPolicy: Some", suspended, nil, "spec.successPolicy"},
		"invalid and finished":          {"", "successPolicy: Some", succeeded, nil, "left"},
		"unreadable and finished":       {"", "runPolicy: 3", succeeded, nil, "left"},
		"being deleted":                 {`deletionTimestamp: "2026-01-01T00:00:00Z"`, "", "", nil, "dropped"},
	} {
		job := tfJob(t, "job", test.metadata, test.spec, test.status)
		plan, got := planMigration([]*unstructured.Unstructured{job}, test.owned, func(savedJob) error { return nil }), "dropped"
		switch {
		case len(plan.blockers) > 0:
			got = plan.blockers[0]
		case len(plan.left) > 0:
			got = "left"
		case len(plan.jobs) > 0 && plan.jobs[0].Spec.ServicePerReplica:
			got = "carried"
		}
		if !strings.Contains(got, test.want) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestAnOldStatusGetsOneOutcomeAndAnEnd(t *testing.T) {
	status := loaded(t, tfJob(t, "job", "", "", `conditions: [
		{type: Failed, status: "True", lastTransitionTime: "2026-01-01T00:00:00Z"}, {type: Succeeded, status: "True"}, {type: Running, status: "False"}]`)).Status
	if len(status.Conditions) != 2 || status.Conditions[1].Type != kubeflow.JobFailed || status.CompletionTime.Year() != 2026 {
		t.Errorf("got %+v", status)
	}
}

func TestRestoreAnnouncesWhatBecomesOfEachPod(t *testing.T) {
	var jobs []savedJob
	for _, job := range [][4]string{
		{"calm"}, {"again"}, {"done", "", "", succeeded}, {"idle", "", suspended}, {"resumed", "", suspended},
		{"grown"}, {"queued", inQueue}, {"stored"}, {"replaced", "", "", succeeded},
	} {
		jobs = append(jobs, loaded(t, tfJob(t, job[0], job[1], job[2], job[3])))
	}
	successor := ownedBy("replaced", pods, "replaced-worker-0")
	successor.OwnerReferences[0].UID = "newer"
	detached := ownedBy("newer", pods, "newer-worker-0")
	disown(&detached.ObjectMeta, func(metav1.OwnerReference) bool { return true })
	plan := planRestore(jobs, map[ownerKey]savedJob{{"TFJob ns/stored", "stored"}: jobs[7]}, []*dependent{
		ownedBy("calm", pods, "calm-worker-1"), ownedBy("again", services, "again"), ownedBy("resumed", pods, "resumed-worker-0"),
		ownedBy("grown", pods, "grown-worker-2"), ownedBy("queued", pods, "queued-worker-0"), ownedBy("stored", pods, "stored-worker-0"),
		ownedBy("newer", pods, "newer-worker-1"), detached, successor,
	})
	if len(plan.jobs) != 8 {
		t.Errorf("restores %s", lines(plan.jobs))
	}
	plan.jobs = nil
	if diff := cmp.Diff(restorePlan{
		kept: []string{"TFJob ns/stored"}, rerun: []string{"TFJob ns/again"}, strays: []string{"TFJob ns/newer (2 pods)", "TFJob ns/replaced (1 pod)"},
		stopped: []string{
			"TFJob ns/resumed: it was suspended at the time of the backup",
			"TFJob ns/grown: it had fewer replicas at the time of the backup",
			"TFJob ns/queued: Kueue suspends every new job until it has admitted it",
		},
	}, plan, cmp.AllowUnexported(plan)); diff != "" {
		t.Error(diff)
	}
}

func TestAnObjectKeepsItsOtherOwners(t *testing.T) {
	claim := ownedBy("job", configMaps, "shared")
	others := []metav1.OwnerReference{
		{APIVersion: "kubeflow.org/v1", Kind: "Notebook", Name: "n", UID: "n"}, {APIVersion: "example.com/v1", Kind: "TFJob", Name: "x", UID: "x"},
	}
	former := claim.OwnerReferences[0]
	claim.OwnerReferences = append(claim.OwnerReferences, others...)
	disown(&claim.ObjectMeta, func(metav1.OwnerReference) bool { return true })
	if diff := cmp.Diff(others, claim.OwnerReferences); diff != "" {
		t.Error(diff)
	}
	claim.bequeath(former, loaded(t, tfJob(t, "heir", "", "", "")).Job, []string{"v2"})
	former.APIVersion, former.UID = "kubeflow.org/v2", "heir"
	if diff := cmp.Diff(append(others, former), claim.OwnerReferences); diff != "" || len(claim.Annotations) > 0 {
		t.Error(diff, claim.Annotations)
	}
}
