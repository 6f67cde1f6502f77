package integration

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

const fullStatus = `{observedGeneration: 1, attempt: 2, restarts: 1, startTime: '2026-01-01T00:00:00Z',
	conditions: [
		{type: Created, status: 'True', reason: TFJobCreated, message: made, observedGeneration: 1, lastTransitionTime: '2026-01-01T00:00:00Z'},
		{type: Suspended, status: 'False', reason: TFJobResumed, message: resumed, lastTransitionTime: '2026-01-01T00:00:01Z'},
		{type: Running, status: 'True', reason: TFJobRunning, message: runs, lastTransitionTime: '2026-01-01T00:00:02Z'}],
	replicaStatuses: {worker: {active: 1, ready: 1, succeeded: 1, succeededIndexes: '1'}},
	failures: [{pod: j-worker-0, node: node-1, exitCode: 137, reason: OOMKilled, time: '2026-01-01T00:00:01Z', message: killed}],
	waiting: {pod: j-worker-0, reason: BackOff, message: soon},
	ledger: {rolesDigest: ab12, runningAttempt: 2, jobRestarts: 1, restartTime: '2026-01-01T00:00:02Z', lastDisruptedPod: j-worker-1,
		lastDisruptionTime: '2026-01-01T00:00:01Z', lastWorkerLossTime: '2026-01-01T00:00:01Z',
		replicas: [{role: worker, indexes: '0', serial: 1, setbacks: 1, retries: 1, abandoned: true, restartTime: '2026-01-01T00:00:02Z'}]}}`

func (u *user) writeStatus(job *unstructured.Unstructured, status string) error {
	stored := u.get(job)
	stored.Object["status"] = u.parse(status).Object
	_, err := u.at(job).UpdateStatus(u.Context(), stored, metav1.UpdateOptions{})
	return err
}

func (u *user) setStatus(job *unstructured.Unstructured, status string) {
	u.Helper()
	u.must(u.writeStatus(job, status))
}

func TestSpecAndStatusAreWrittenApart(t *testing.T) {
	u := newUser(t)
	job := u.manifest("v2 TFJob", "worker: {POD}")
	job.Object["status"] = u.parse("{restarts: 3}").Object
	created := u.create(job)
	u.same(nil, field(created, "status.restarts"))

	edit := []byte(`{"metadata":{"labels":{"a":"b"}},"spec":{"worker":{"replicas":2}},"status":{"restarts":1}}`)
	patched, err := u.at(job).Patch(t.Context(), "j", types.MergePatchType, edit, metav1.PatchOptions{}, "status")
	u.must(err)
	u.same([]any{nil, int64(1), int64(1)}, []any{field(patched, "metadata.labels"), field(patched, "spec.worker.replicas"), field(patched, "status.restarts")})

	patched, err = u.at(job).Patch(t.Context(), "j", types.MergePatchType, []byte(`{"status":{"restarts":9}}`), metav1.PatchOptions{})
	u.must(err)
	u.same(int64(1), field(patched, "status.restarts"))

	u.setStatus(job, fullStatus)
	u.same(patched.GetManagedFields(), u.get(job).GetManagedFields())
	u.same(int64(1), u.get(job).GetGeneration())
}

func TestStatusIsGuarded(t *testing.T) {
	u := newUser(t)
	job := u.create(u.manifest("v2 TFJob", "worker: {POD}"))
	const succeeded, failed = "{type: Succeeded, status: 'True'}", "{type: Failed, status: 'True'}"
	u.refused(u.writeStatus(job, "{conditions: ["+succeeded+", "+failed+"]}"), "cannot both be True")
	u.refused(u.writeStatus(job, "{replicaStatuses: {worker: {active: -1}}}"), "status.replicaStatuses.worker.active")
	u.setStatus(job, "{restarts: 2, conditions: ["+failed+"]}")
	u.refused(u.writeStatus(job, "{restarts: 1, conditions: ["+failed+"]}"), "status.restarts: .*cannot fall")
	u.refused(u.writeStatus(job, "{restarts: 2, conditions: ["+succeeded+"]}"), "Failed is final")
	u.refused(u.writeStatus(u.get(job, "v1"), "{}"), "Failed is final")
	u.refused(u.writeStatus(u.get(job, "v1alpha1"), "{phase: Running, state: Running}"), "status.state: .*Failed is final")
}

func TestOlderVersionsKeepTheStatusThatTheyLack(t *testing.T) {
	u := newUser(t)
	job := u.create(u.manifest("v2 TFJob", "worker: {replicas: 2, POD}"))
	u.setStatus(job, fullStatus)
	before := u.get(job)
	for _, version := range []string{"v1", "v1alpha2", "v1alpha1"} {
		_, err := u.at(job, version).UpdateStatus(t.Context(), u.get(job, version), metav1.UpdateOptions{})
		u.must(err)
		u.same(before, u.get(job))
	}
	u.same(u.parse("{phase: Running, state: Running, reason: runs, replicaStatuses: [{tf_replica_type: WORKER, state: Running, ReplicasStates: {Running: 1, Succeeded: 1}}]}").Object,
		field(u.get(job, "v1alpha1"), "status"))

	// This is how MultiKueue copies a remote job's status.
	_, err := u.at(job, "v1").Patch(t.Context(), "j", types.MergePatchType, []byte(`{"status":{"replicaStatuses":{"Worker":{"active":0,"succeeded":2}}}}`), metav1.PatchOptions{}, "status")
	u.must(err)
	after := u.get(job)
	u.same(int64(2), field(after, "status.replicaStatuses.worker.succeeded"))
	for _, kept := range []string{"status.failures", "status.conditions", "status.attempt", "status.ledger"} {
		u.same(field(before, kept), field(after, kept))
	}
}
