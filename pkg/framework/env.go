package framework

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
)

const (
	// maxInlinePeers is the longest list of peers that is repeated in every pod.
	maxInlinePeers = 1024
	peersKey       = "peers"
)

// variable is an environment variable that a framework sets.
type variable struct {
	corev1.EnvVar
	// yields leaves a value from the template in place.
	yields bool
}

var unbufferedPython = fallback("PYTHONUNBUFFERED", "1")

func text(name, value string) variable {
	return variable{EnvVar: corev1.EnvVar{Name: name, Value: value}}
}

func number[N int | int32](name string, value N) variable {
	return text(name, strconv.Itoa(int(value)))
}

func fallback(name, value string) variable {
	v := text(name, value)
	v.yields = true
	return v
}

// storesPeers reports whether the list of peers is kept in a ConfigMap.
func (b *Blueprint) storesPeers() bool {
	return len(b.peers()) > maxInlinePeers
}

func (b *Blueprint) peersConfigMapName() string {
	return UniqueName(b.job) + "-peers"
}

// peersVariable holds the framework's list of peers. The kubelet reads a long one
// from a ConfigMap, so that the size of a pod does not grow with its job.
func (b *Blueprint) peersVariable(name string) variable {
	if !b.storesPeers() {
		return text(name, b.peers())
	}
	return variable{EnvVar: corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{
		ConfigMapKeyRef: &corev1.ConfigMapKeySelector{
			LocalObjectReference: corev1.LocalObjectReference{Name: b.peersConfigMapName()}, Key: peersKey,
		},
	}}}
}

// receivers returns the containers of a pod that get the framework's variables.
func (b *Blueprint) receivers(pod *corev1.PodSpec) []*corev1.Container {
	main := b.kind.MainContainer(pod)
	var containers []*corev1.Container
	for i := range pod.Containers {
		if c := &pod.Containers[i]; c == main || b.framework.everyContainer {
			containers = append(containers, c)
		}
	}
	return containers
}

// setEnv puts the variables after the container's own, and leaves no name there twice.
func setEnv(container *corev1.Container, variables []variable) {
	for _, v := range variables {
		same := func(e corev1.EnvVar) bool { return e.Name == v.Name }
		if !v.yields || !slices.ContainsFunc(container.Env, same) {
			container.Env = append(slices.DeleteFunc(container.Env, same), v.EnvVar)
		}
	}
}
