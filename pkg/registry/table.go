package registry

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
)

// Columns are those of the table. One with a priority shows only with -o wide.
var Columns = []metav1.TableColumnDefinition{
	{Name: "Name", Type: "string", Format: "name", Description: "The job's name."},
	{Name: "State", Type: "string", Description: "The condition that sums the job up."},
	{Name: "Ready", Type: "string", Description: "Ready replicas, out of all."},
	{Name: "Restarts", Type: "integer", Description: "How much of backoffLimit is used."},
	{Name: "Duration", Type: "string", Description: "How long the job has run, or ran."},
	{Name: "Age", Type: "string", Description: "How long ago the job was submitted."},
	{Name: "Reason", Type: "string", Priority: 1, Description: "Why the job waits, or is in its state."},
}

// table gives `kubectl get` its columns.
type table struct{}

func (table) ConvertToTable(_ context.Context, object, options runtime.Object) (*metav1.Table, error) {
	result, now := &metav1.Table{Rows: []metav1.TableRow{}}, time.Now()
	wanted, _ := options.(*metav1.TableOptions)
	if wanted = cmp.Or(wanted, &metav1.TableOptions{}); !wanted.NoHeaders {
		result.ColumnDefinitions = Columns
	}
	addRow := func(item runtime.Object) error {
		job := asJob(item)
		if wanted.IncludeObject != metav1.IncludeObject {
			// No table shows managed fields, and they would be most of what kubectl has to parse.
			brief := &metav1.PartialObjectMetadata{ObjectMeta: job.ObjectMeta}
			brief.ManagedFields, item = nil, brief
		}
		result.Rows = append(result.Rows, metav1.TableRow{Cells: Cells(job, now), Object: runtime.RawExtension{Object: item}})
		return nil
	}
	if list, ok := object.(metav1.ListMetaAccessor); ok {
		result.ListMeta = *list.GetListMeta().(*metav1.ListMeta)
		return result, meta.EachListItem(object, addRow)
	}
	result.ResourceVersion = asJob(object).ResourceVersion
	return result, addRow(object)
}

// Cells is a job's row in the table, in the order of Columns.
func Cells(job *kubeflow.Job, now time.Time) []any {
	status := &job.Status
	state, reason := "Pending", ""
	if condition := status.State(); condition != nil {
		state, reason = condition.Type, condition.Reason
	}
	if status.Waiting != nil && !status.Finished() {
		reason = status.Waiting.Reason
	}
	ready := 0
	for _, role := range status.Roles {
		ready += int(role.Ready)
	}
	ran := ""
	if status.StartTime != nil && state != kubeflow.JobSuspended {
		end := now
		if status.CompletionTime != nil {
			end = status.CompletionTime.Time
		}
		ran = duration.HumanDuration(end.Sub(status.StartTime.Time))
	}
	return []any{
		job.Name, state, strconv.Itoa(ready) + "/" + strconv.Itoa(job.Spec.TotalReplicas()), int64(status.Restarts),
		ran, duration.HumanDuration(now.Sub(job.CreationTimestamp.Time)), reason,
	}
}
