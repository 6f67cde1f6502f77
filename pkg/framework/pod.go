package framework

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
)

const (
	// SerialAnnotation holds Replica.Serial on a pod. It is left out for zero.
	SerialAnnotation = "training.kubeflow.org/serial"
	// JobUIDAnnotation lets a pod read its job's UID, which the downward API cannot take from an owner reference.
	JobUIDAnnotation = "training.kubeflow.org/job-uid"
)

// Replica names one pod in the history of a job.
type Replica struct {
	Role  kubeflow.RoleName
	Index int
	// Attempt is the job's status.attempt, which starts at 1.
	Attempt int32
	// Serial is the number of pods that the replica had before this one in the attempt.
	Serial int32
}

// ReplicaOf tells which replica a pod of the job runs. It goes by the name, since MPI
// shifts the index label. A pod adopted from another operator is the first of attempt 1.
func ReplicaOf(job *kubeflow.Job, pod *corev1.Pod) (Replica, bool) {
	rest, ok := strings.CutPrefix(pod.Name, job.Name)
	role, digits, indexed := strings.Cut(strings.TrimPrefix(rest, "-"), "-")
	replica := Replica{
		Role:    kubeflow.RoleName(role),
		Attempt: max(1, count(pod.Labels[kubeflow.AttemptLabel])),
		Serial:  count(pod.Annotations[SerialAnnotation]),
	}
	if indexed {
		index, err := strconv.ParseUint(digits, 10, 16)
		replica.Index, ok = int(index), ok && err == nil
	}
	return replica, ok && indexed != (replica.Role == kubeflow.Launcher) && slices.Contains(job.JobKind().Roles, replica.Role)
}

func count(text string) int32 {
	if text == "" {
		return 0
	}
	n, _ := strconv.ParseUint(text, 10, 31) // anything else counts as zero
	return int32(n)
}

// Pod returns the pod of a replica.
func (b *Blueprint) Pod(replica Replica) *corev1.Pod {
	role := b.spec.Role(replica.Role)
	template := role.Template.DeepCopy()
	pod := &corev1.Pod{
		TypeMeta: coreType("Pod"),
		ObjectMeta: metav1.ObjectMeta{
			Name: b.job.PodName(replica.Role, replica.Index), Namespace: b.job.Namespace,
			Labels:          labels.Merge(template.Labels, b.replicaLabels(replica.Role, replica.Index)),
			Annotations:     template.Annotations,
			Finalizers:      append(template.Finalizers, kubeflow.PodFinalizer),
			OwnerReferences: []metav1.OwnerReference{OwnerReference(b.job)},
		},
		Spec: template.Spec,
	}
	pod.Labels[kubeflow.AttemptLabel] = strconv.Itoa(int(replica.Attempt))
	if replica.Role == leader(b.spec) && replica.Index == 0 {
		pod.Labels[kubeflow.JobRoleLabel] = "master"
	}
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, JobUIDAnnotation, string(b.job.UID))
	// A template copied from a running pod may carry that pod's serial.
	delete(pod.Annotations, SerialAnnotation)
	if replica.Serial > 0 {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, SerialAnnotation, strconv.Itoa(int(replica.Serial)))
	}
	pod.Spec.RestartPolicy = podRestartPolicy(b.spec, role)
	b.setNetwork(pod)
	variables := b.framework.env(b, replica)
	for _, container := range b.receivers(&pod.Spec) {
		setEnv(container, variables)
	}
	if b.framework.finishPod != nil {
		b.framework.finishPod(b, replica, pod)
	}
	keepLastLogLines(pod.Spec.InitContainers)
	keepLastLogLines(pod.Spec.Containers)
	b.joinGang(replica, pod)
	return pod
}

func (b *Blueprint) replicaLabels(role kubeflow.RoleName, index int) labels.Set {
	set := b.job.PodLabels()
	maps.Copy(set, labels.Set{kubeflow.ReplicaTypeLabel: string(role), kubeflow.ReplicaIndexLabel: strconv.Itoa(index)})
	return set
}

// podRestartPolicy lets the kubelet retry in place unless the controller must judge each exit.
func podRestartPolicy(spec *kubeflow.JobSpec, role *kubeflow.Role) corev1.RestartPolicy {
	retries := role.RestartPolicy == kubeflow.RestartPolicyOnFailure || role.RestartPolicy == kubeflow.RestartPolicyAlways
	ruled := slices.ContainsFunc(spec.RunPolicy.FailureRules, func(rule kubeflow.FailureRule) bool {
		return len(rule.Roles) == 0 || slices.Contains(rule.Roles, string(role.Name))
	})
	if retries && !ruled && spec.RunPolicy.RestartScope != kubeflow.RestartScopeJob {
		return corev1.RestartPolicyOnFailure
	}
	return corev1.RestartPolicyNever
}

func (b *Blueprint) setNetwork(pod *corev1.Pod) {
	spec := &pod.Spec
	if spec.HostNetwork && spec.DNSPolicy == "" {
		spec.DNSPolicy = corev1.DNSClusterFirstWithHostNet
	}
	if b.kind.PortName != "" && b.kind.NamedPort(spec) == nil {
		b.declarePort(b.kind.MainContainer(spec))
	}
	if !b.SharesService() {
		return
	}
	spec.Hostname, spec.Subdomain = pod.Name, b.site.Service
	if spec.DNSConfig == nil {
		spec.DNSConfig = &corev1.PodDNSConfig{}
	}
	if search := b.site.Service + "." + b.job.Namespace + ".svc." + b.site.ClusterDomain; !slices.Contains(spec.DNSConfig.Searches, search) {
		spec.DNSConfig.Searches = append(spec.DNSConfig.Searches, search)
	}
}

// declarePort adds the framework's port, unless the container lists that number under another name.
func (b *Blueprint) declarePort(main *corev1.Container) {
	i := slices.IndexFunc(main.Ports, func(p corev1.ContainerPort) bool {
		return p.ContainerPort == b.kind.Port && (p.Protocol == "" || p.Protocol == corev1.ProtocolTCP)
	})
	if i < 0 {
		main.Ports = append(main.Ports, corev1.ContainerPort{Name: b.kind.PortName, ContainerPort: b.kind.Port})
	} else if main.Ports[i].Name == "" {
		main.Ports[i].Name = b.kind.PortName
	}
}

func keepLastLogLines(containers []corev1.Container) {
	for i := range containers {
		if containers[i].TerminationMessagePolicy == "" {
			containers[i].TerminationMessagePolicy = corev1.TerminationMessageFallbackToLogsOnError
		}
	}
}
