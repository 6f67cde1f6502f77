package framework

import (
	"fmt"
	"hash/crc32"
	"net"
	"strconv"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
)

// OwnerAPIVersion is the version in which pods and other objects name their job. It is always served.
const OwnerAPIVersion = kubeflow.GroupName + "/v2"

// DefaultClusterDomain is the DNS domain of most clusters.
const DefaultClusterDomain = "cluster.local"

// Site is what a job's objects take from the place where it runs. The zero value is a plain cluster.
type Site struct {
	// ClusterDomain is the cluster's DNS domain. Empty means DefaultClusterDomain.
	ClusterDomain string
	// Service names the job's Service. Empty means the job's name.
	Service string
	// HelperImage holds the controller's program, which an MPI launcher uses to exec into its workers.
	HelperImage string
	// GangScheduler is Volcano, or the name of a scheduler built from scheduler-plugins. Empty means none.
	GangScheduler string
	// Priority gives the value of a priority class. Nil makes all classes equal.
	Priority func(class string) int32

	// Address, if set, gives each replica's address in place of DNS names, and the job has no Service.
	Address func(role kubeflow.RoleName, index int) (host string, port int32)
	// RemoteShell, if set, is the program through which an MPI launcher reaches its workers, whatever
	// the job's launch method. It is called like rsh: with a worker's pod name, then words for a shell.
	RemoteShell string
}

// Object is an API object with its apiVersion and kind filled in.
type Object interface {
	runtime.Object
	metav1.Object
}

// Blueprint makes the objects of one job at one site. It is safe for concurrent use.
type Blueprint struct {
	job       *kubeflow.Job
	spec      *kubeflow.JobSpec
	kind      *kubeflow.JobKind
	framework *framework
	site      Site
	// bareHosts leaves the Service out of addresses, and the rest to the DNS search entry.
	bareHosts bool
	peers     func() string
}

// New returns the blueprint of a valid job.
func New(job *kubeflow.Job, site Site) *Blueprint {
	if site.Service == "" {
		site.Service = job.Name
	}
	if site.ClusterDomain == "" {
		site.ClusterDomain = DefaultClusterDomain
	}
	b := newBlueprint(job, site, false)
	// Admission measured the addresses under the job's own name, and a longer one may not fit.
	if site.Service != job.Name && len(b.check()) > 0 {
		return newBlueprint(job, site, true)
	}
	return b
}

func newBlueprint(job *kubeflow.Job, site Site, bareHosts bool) *Blueprint {
	b := &Blueprint{
		job: job, spec: &job.Spec, kind: job.JobKind(), framework: frameworks[job.Spec.Framework],
		site: site, bareHosts: bareHosts,
	}
	b.peers = sync.OnceValue(func() string {
		if b.framework.peers == nil {
			return ""
		}
		return b.framework.peers(b)
	})
	return b
}

// UniqueName is the job's name with a suffix from its UID.
func UniqueName(job *kubeflow.Job) string {
	return fmt.Sprintf("%s-%05x", job.Name, crc32.ChecksumIEEE([]byte(job.UID))>>12)
}

// OwnerReference makes the job the controller of an object.
func OwnerReference(job *kubeflow.Job) metav1.OwnerReference {
	return metav1.OwnerReference{
		APIVersion: OwnerAPIVersion, Kind: job.JobKind().Name, Name: job.Name, UID: job.UID,
		Controller: new(true), BlockOwnerDeletion: new(true),
	}
}

func (b *Blueprint) meta(name string) metav1.ObjectMeta {
	labels := b.job.PodLabels()
	if b.spec.Framework == kubeflow.MPI {
		labels["app"] = b.job.Name
	}
	return metav1.ObjectMeta{
		Name: name, Namespace: b.job.Namespace, Labels: labels,
		OwnerReferences: []metav1.OwnerReference{OwnerReference(b.job)},
	}
}

// servicePerReplica is false for MPI, whose operators never made such Services.
func (b *Blueprint) servicePerReplica() bool {
	return b.spec.ServicePerReplica && b.spec.Framework != kubeflow.MPI
}

// host is the name by which peers reach a replica.
func (b *Blueprint) host(role kubeflow.RoleName, index int) string {
	if !b.SharesService() || b.bareHosts {
		return b.ownHost(role, index)
	}
	return b.job.PodName(role, index) + "." + b.site.Service
}

// ownHost is a name that peers resolve and that the replica knows as its own without asking DNS.
func (b *Blueprint) ownHost(role kubeflow.RoleName, index int) string {
	if b.site.Address != nil {
		host, _ := b.site.Address(role, index)
		return host
	}
	return b.job.PodName(role, index)
}

func (b *Blueprint) port(role kubeflow.RoleName, index int) string {
	port := b.kind.Port
	if b.site.Address != nil {
		_, port = b.site.Address(role, index)
	} else if r := b.spec.Role(role); r != nil {
		port = b.kind.PortOf(&r.Template.Spec)
	}
	return strconv.Itoa(int(port))
}

func (b *Blueprint) address(role kubeflow.RoleName, index int) string {
	return net.JoinHostPort(b.host(role, index), b.port(role, index))
}

func coreType(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: corev1.SchemeGroupVersion.Version, Kind: kind}
}
