package framework

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
)

const (
	hostfileKey      = "hostfile"
	discoverHostsKey = "discover_hosts.sh"
	// maxEchoedHosts is the most workers that discover_hosts.sh spells out one by one.
	maxEchoedHosts = 256
)

func hostFiles(b *Blueprint, running []int) *corev1.ConfigMap {
	data := map[string]string{hostfileKey: hostfile(b), discoverHostsKey: discoverHosts(b, running)}
	if b.spec.LaunchMethod == kubeflow.LaunchMethodExec && b.site.RemoteShell == "" {
		data[execScriptKey] = execScript(b)
	}
	return &corev1.ConfigMap{TypeMeta: coreType("ConfigMap"), ObjectMeta: b.meta(b.job.Name + "-config"), Data: data}
}

func mountHostFiles(b *Blueprint, pod *corev1.Pod) {
	items := []corev1.KeyToPath{
		{Key: hostfileKey, Path: hostfileKey, Mode: new(int32(0o444))},
		{Key: discoverHostsKey, Path: discoverHostsKey, Mode: new(int32(0o555))},
	}
	if b.spec.LaunchMethod == kubeflow.LaunchMethodExec && b.site.RemoteShell == "" {
		items = append(items, corev1.KeyToPath{Key: execScriptKey, Path: execScriptKey, Mode: new(int32(0o555))})
	}
	mount(pod, "mpi-job-config", MPIConfigDir, corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{
		LocalObjectReference: corev1.LocalObjectReference{Name: b.job.Name + "-config"}, Items: items,
	}})
}

// mpiDomain follows a pod's name in the host files.
func mpiDomain(b *Blueprint) string {
	switch {
	case remoteShell(b) != "" || b.bareHosts:
		return ""
	case b.spec.ServicePerReplica:
		return "." + b.site.Service + "." + b.job.Namespace + ".svc"
	}
	return "." + b.site.Service
}

func hostfile(b *Blueprint) string {
	separator := " slots="
	if b.spec.MPIImplementation == kubeflow.IntelMPI || b.spec.MPIImplementation == kubeflow.MPICH {
		separator = ":"
	}
	tail := mpiDomain(b) + separator + strconv.Itoa(int(*b.spec.SlotsPerWorker)) + "\n"
	var file strings.Builder
	if b.spec.RunLauncherAsWorker {
		file.WriteString(b.job.PodName(kubeflow.Launcher, 0) + tail)
	}
	for index := range b.spec.Role(kubeflow.Worker).Count() {
		file.WriteString(b.job.PodName(kubeflow.Worker, index))
		file.WriteString(tail)
	}
	return file.String()
}

// discoverHosts is the script by which elastic Horovod learns which workers are running.
func discoverHosts(b *Blueprint, running []int) string {
	tail := mpiDomain(b)
	if b.spec.LaunchMethod == kubeflow.LaunchMethodExec {
		tail += ":" + strconv.Itoa(int(*b.spec.SlotsPerWorker))
	}
	var script strings.Builder
	script.WriteString("#!/bin/sh\n")
	if b.spec.RunLauncherAsWorker {
		script.WriteString("echo " + b.job.PodName(kubeflow.Launcher, 0) + tail + "\n")
	}
	indexes := make([]string, len(running))
	for i, index := range running {
		indexes[i] = strconv.Itoa(index)
	}
	slices.Sort(indexes)
	prefix := b.job.Name + "-" + string(kubeflow.Worker) + "-"
	if len(indexes) > maxEchoedHosts {
		fmt.Fprintf(&script, "for i in %s; do echo \"%s${i}%s\"; done\n", strings.Join(indexes, " "), prefix, tail)
		return script.String()
	}
	for _, index := range indexes {
		script.WriteString("echo " + prefix + index + tail + "\n")
	}
	return script.String()
}

// oversizedHostFiles measures the ConfigMap at its largest, in either form of discover_hosts.sh.
func oversizedHostFiles(b *Blueprint) string {
	all := firstIndexes(b.spec.Role(kubeflow.Worker).Count())
	size := max(0, len(discoverHosts(b, all[max(0, len(all)-maxEchoedHosts):]))-len(discoverHosts(b, all)))
	for key, value := range hostFiles(b, all).Data {
		size += len(key) + len(value)
	}
	if size <= corev1.MaxSecretSize {
		return ""
	}
	return fmt.Sprintf("the hostfile and discover_hosts.sh would take %d bytes, and a ConfigMap holds %d", size, corev1.MaxSecretSize)
}
