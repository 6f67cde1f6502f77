package framework

import (
	"cmp"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
)

// ManyPods is the size from which a job's Service does not select its pods while they all come or go.
// For each such pod, Kubernetes would go through the whole namespace and write the endpoints anew.
const ManyPods = 8

// Progress is how far a job has come, as far as its objects depend on that.
type Progress struct {
	// Workers lists, in order, the workers whose pods are the job's own and are to stay.
	Workers []int
	// RunningWorkers lists those among them that are running.
	RunningWorkers []int
	// Launching is true while pods are being created with nothing in their way.
	Launching bool
	// Emptying is true while the job waits for the pods of an earlier attempt to go, and has no others.
	Emptying bool
}

// Objects returns all that a running job needs beside its pods. A Secret comes without its
// keys, which must be made only once: see GenerateKeys.
func (b *Blueprint) Objects(progress Progress) []Object {
	objects := b.services(progress)
	if b.storesPeers() {
		objects = append(objects, &corev1.ConfigMap{
			TypeMeta: coreType("ConfigMap"), ObjectMeta: b.meta(b.peersConfigMapName()),
			Data: map[string]string{peersKey: b.peers()},
		})
	}
	if b.framework.objects != nil {
		objects = append(objects, b.framework.objects(b, progress)...)
	}
	if b.site.GangScheduler != "" {
		objects = append(objects, b.podGroup())
	}
	return objects
}

// Render returns every object of the job, pods last, as they are once its workers are running.
func Render(job *kubeflow.Job, site Site) []Object {
	b := New(job, site)
	workers := firstIndexes(job.Spec.Role(kubeflow.Worker).Count())
	objects := b.Objects(Progress{Workers: workers, RunningWorkers: workers})
	for _, role := range job.Spec.Roles {
		for index := range role.Count() {
			objects = append(objects, b.Pod(Replica{Role: role.Name, Index: index, Attempt: 1}))
		}
	}
	return objects
}

func firstIndexes(n int) []int {
	indexes := make([]int, n)
	for i := range indexes {
		indexes[i] = i
	}
	return indexes
}

// SharesService reports whether the job's replicas are reached through one Service.
func (b *Blueprint) SharesService() bool {
	return b.site.Address == nil && !b.servicePerReplica()
}

// Service returns that Service, or nil if there is to be none for now.
func (b *Blueprint) Service(progress Progress) *corev1.Service {
	many := b.spec.TotalReplicas() >= ManyPods
	// Losing only its selector would leave the old pods' addresses in DNS.
	if !b.SharesService() || many && progress.Emptying {
		return nil
	}
	if many && progress.Launching {
		service := b.headlessService(b.site.Service, nil)
		// This is the default with a selector. Without one it is dual stack, which could not take a selector later.
		service.Spec.IPFamilyPolicy = new(corev1.IPFamilyPolicySingleStack)
		return service
	}
	return b.headlessService(b.site.Service, b.job.PodLabels())
}

func (b *Blueprint) services(progress Progress) []Object {
	if service := b.Service(progress); service != nil {
		return []Object{service}
	}
	if b.site.Address != nil || b.SharesService() {
		return nil
	}
	var services []Object
	for _, role := range b.spec.Roles {
		if role.Count() == 0 {
			continue
		}
		ports := b.servicePorts(role.Name)
		for index := range role.Count() {
			service := b.headlessService(b.job.PodName(role.Name, index), b.replicaLabels(role.Name, index))
			service.Labels, service.Spec.Ports = b.replicaLabels(role.Name, index), ports
			services = append(services, service)
		}
	}
	return services
}

func (b *Blueprint) headlessService(name string, selector map[string]string) *corev1.Service {
	return &corev1.Service{
		TypeMeta: coreType("Service"), ObjectMeta: b.meta(name),
		Spec: corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone, Selector: selector, PublishNotReadyAddresses: true},
	}
}

// servicePorts lists the main container's ports, which a mesh needs in order to route to them.
func (b *Blueprint) servicePorts(role kubeflow.RoleName) []corev1.ServicePort {
	var ports []corev1.ServicePort
	for i, port := range b.kind.MainContainer(&b.Pod(Replica{Role: role}).Spec).Ports {
		ports = append(ports, corev1.ServicePort{
			Name: cmp.Or(port.Name, "port-"+strconv.Itoa(i)), Port: port.ContainerPort, Protocol: port.Protocol,
		})
	}
	return ports
}
