package validation

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
)

func validateSettings(job *kubeflow.Job) field.ErrorList {
	errs := validateRunPolicy(job)
	switch spec := &job.Spec; spec.Framework {
	case kubeflow.TensorFlow:
		return append(errs, validateSuccessPolicy(spec)...)
	case kubeflow.PyTorch:
		return slices.Concat(errs, validateNprocPerNode(spec.NprocPerNode), validateElasticPolicy(spec))
	case kubeflow.MPI:
		return append(errs, validateMPI(spec)...)
	}
	return errs
}

func validateSuccessPolicy(spec *kubeflow.JobSpec) field.ErrorList {
	at, policy := specPath.Child("successPolicy"), spec.SuccessPolicy
	if errs := oneOf(at, policy, kubeflow.SuccessPolicyChief, kubeflow.SuccessPolicyWorker0, kubeflow.SuccessPolicyAllWorkers); errs != nil {
		return errs
	}
	// A job with neither has its own error.
	switch workers := spec.Role(kubeflow.Worker).Count(); {
	case policy == kubeflow.SuccessPolicyChief && !spec.HasLeader() && workers > 0:
		return field.ErrorList{field.Invalid(at, policy, "needs a chief or a master: add one, or use AllWorkers or Worker0")}
	case policy != kubeflow.SuccessPolicyChief && spec.HasLeader() && workers == 0:
		return field.ErrorList{field.Invalid(at, policy, "needs a worker: add one, or use Chief")}
	}
	return nil
}

func validateNprocPerNode(value string) field.ErrorList {
	if count, err := strconv.ParseUint(value, 10, 16); err == nil && count > 0 || slices.Contains([]string{"auto", "cpu", "gpu", "xpu"}, value) {
		return nil
	}
	return field.ErrorList{field.Invalid(specPath.Child("nprocPerNode"), value, "must be auto, cpu, gpu, xpu, or a number from 1 to 65535 in quotes")}
}

func validateElasticPolicy(spec *kubeflow.JobSpec) field.ErrorList {
	policy, at := spec.ElasticPolicy, specPath.Child("elasticPolicy").Child
	if policy == nil {
		return nil
	}
	errs := slices.Concat(
		oneOf(at("rdzvBackend"), policy.RDZVBackend, kubeflow.RDZVBackendC10D, kubeflow.RDZVBackendEtcd, kubeflow.RDZVBackendEtcdV2),
		atLeast(at("maxRestarts"), policy.MaxRestarts, 0),
		validateElasticBounds(spec),
	)
	if port := policy.RDZVPort; port != nil {
		errs = append(errs, invalid(at("rdzvPort"), *port, validation.IsValidPortNum(int(*port)))...)
	}
	for i, option := range policy.RDZVConf {
		if option.Key == "" || strings.ContainsAny(option.Key, ",=") || strings.Contains(option.Value, ",") {
			errs = append(errs, field.Invalid(at("rdzvConf").Index(i), option.Key+"="+option.Value,
				"needs a key with no comma or equals sign, and a value with no comma: torchrun reads key=value,key=value"))
		}
	}
	for i := range policy.Metrics {
		errs = append(errs, validateMetric(&policy.Metrics[i], at("metrics").Index(i))...)
	}
	return errs
}

func validateElasticBounds(spec *kubeflow.JobSpec) field.ErrorList {
	policy, at, workers := spec.ElasticPolicy, specPath.Child("elasticPolicy").Child, spec.Role(kubeflow.Worker)
	if workers == nil || policy.MinReplicas == nil || policy.MaxReplicas == nil {
		return field.ErrorList{field.Required(rolePath(kubeflow.Worker), "elasticPolicy scales workers: add them, or remove it")}
	}
	errs := atLeast(at("minReplicas"), policy.MinReplicas, 1)
	least, most := int(*policy.MinReplicas), int(*policy.MaxReplicas)
	masters := spec.Role(kubeflow.Master).Count()
	switch {
	case most < least || most+masters > MaxReplicas:
		errs = append(errs, field.Invalid(at("maxReplicas"), most, fmt.Sprintf("must be from minReplicas (%d) to %d", least, MaxReplicas-masters)))
	case len(policy.Metrics) > 0 && workers.Count() > 0:
		// The autoscaler brings the count within the bounds.
	case workers.Count()+masters < least || workers.Count() > most || workers.Count() == 0:
		errs = append(errs, field.Invalid(rolePath(kubeflow.Worker).Child("replicas"), workers.Count(),
			fmt.Sprintf("must be within elasticPolicy's minReplicas and maxReplicas, %d to %d: change it, or them", least, most)))
	}
	return errs
}

func validateMetric(metric *autoscalingv2.MetricSpec, at *field.Path) field.ErrorList {
	sources := map[autoscalingv2.MetricSourceType]bool{
		autoscalingv2.ResourceMetricSourceType:          metric.Resource != nil,
		autoscalingv2.ContainerResourceMetricSourceType: metric.ContainerResource != nil,
		autoscalingv2.PodsMetricSourceType:              metric.Pods != nil,
		autoscalingv2.ObjectMetricSourceType:            metric.Object != nil,
		autoscalingv2.ExternalMetricSourceType:          metric.External != nil,
	}
	if sources[metric.Type] {
		return nil
	}
	return field.ErrorList{field.Invalid(at.Child("type"), metric.Type,
		"must be Resource, ContainerResource, Pods, Object or External, with the field of that name filled in")}
}

func validateMPI(spec *kubeflow.JobSpec) field.ErrorList {
	at := specPath.Child
	errs := slices.Concat(
		atLeast(at("slotsPerWorker"), spec.SlotsPerWorker, 0),
		oneOf(at("launcherCreationPolicy"), spec.LauncherCreationPolicy, kubeflow.LauncherWaitForWorkersReady, kubeflow.LauncherAtStartup),
		oneOf(at("mpiImplementation"), spec.MPIImplementation, kubeflow.OpenMPI, kubeflow.IntelMPI, kubeflow.MPICH),
		oneOf(at("launchMethod"), spec.LaunchMethod, kubeflow.LaunchMethodSSH, kubeflow.LaunchMethodExec),
	)
	if !path.IsAbs(spec.SSHAuthMountPath) {
		errs = append(errs, field.Invalid(at("sshAuthMountPath"), spec.SSHAuthMountPath, "must be an absolute path, such as /home/mpiuser/.ssh"))
	}
	isTarget := func(c corev1.Container) bool { return c.Name == spec.ExecContainer }
	if workers := spec.Role(kubeflow.Worker); spec.ExecContainer != "" && workers != nil && !slices.ContainsFunc(workers.Template.Spec.Containers, isTarget) {
		errs = append(errs, field.Invalid(at("execContainer"), spec.ExecContainer, "must name a container of the workers, or be left out for the first"))
	}
	return errs
}
