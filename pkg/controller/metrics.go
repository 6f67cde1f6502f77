package controller

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
	"github.com/training-apiserver/training-apiserver/pkg/lifecycle"
)

// metricPrefix is training-operator's, so that its dashboards keep working.
const metricPrefix = "training_operator_"

type metrics struct {
	created, deleted, successful, failed, restarted *prometheus.CounterVec
	restarts                                        *prometheus.CounterVec
	launch                                          *prometheus.HistogramVec
}

func newMetrics() *metrics {
	counter := func(name, help string, more ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: metricPrefix + name, Help: help},
			append([]string{"job_namespace", "framework"}, more...))
	}
	return &metrics{
		created:    counter("jobs_created_total", "Jobs that were created."),
		deleted:    counter("jobs_deleted_total", "Jobs that were deleted."),
		successful: counter("jobs_successful_total", "Jobs that succeeded."),
		failed:     counter("jobs_failed_total", "Jobs that failed."),
		restarted:  counter("jobs_restarted_total", "Times that a job restarted some or all of its replicas."),
		restarts:   counter("restarts_total", "Restarts of a replica or a whole job, by cause.", "cause"),
		launch: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: metricPrefix + "job_launch_duration_seconds", Help: "Time from the first pod of an attempt until all that can start exist.",
			Buckets: prometheus.ExponentialBuckets(0.01, 2, 16),
		}, []string{"framework"}),
	}
}

func (m *metrics) register(registry prometheus.Registerer, queueDepth func() int) {
	registry.MustRegister(m.created, m.deleted, m.successful, m.failed, m.restarted, m.restarts, m.launch,
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: metricPrefix + "queue_depth", Help: "Jobs that wait for a thread."},
			func() float64 { return float64(queueDepth()) }))
}

func (m *metrics) count(counter *prometheus.CounterVec, job *kubeflow.Job) {
	counter.WithLabelValues(job.Namespace, string(job.Spec.Framework)).Inc()
}

// observe counts what happened between a job's old status and the plan's, which has been stored.
func (m *metrics) observe(old *kubeflow.Job, plan *lifecycle.Plan) {
	for condition, counter := range map[string]*prometheus.CounterVec{
		kubeflow.JobCreated: m.created, kubeflow.JobSucceeded: m.successful, kubeflow.JobFailed: m.failed,
	} {
		if plan.Status.Is(condition) && !old.Status.Is(condition) {
			m.count(counter, old)
		}
	}
	if len(plan.Restarts) > 0 {
		m.count(m.restarted, old)
	}
	for cause, times := range plan.Restarts {
		m.restarts.WithLabelValues(old.Namespace, string(old.Spec.Framework), string(cause)).Add(float64(times))
	}
}
