package framework

import (
	"cmp"
	"net"
	"strconv"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
)

var pyTorch = framework{
	rules: pyTorchRules, env: pyTorchEnv, everyContainer: true,
	objects: pyTorchAutoscaler, objectKinds: []string{"HorizontalPodAutoscaler"},
}

func pyTorchRules(spec *kubeflow.JobSpec) Rules {
	rules := leaderDecides(spec)
	if elastic := spec.ElasticPolicy; elastic != nil {
		rules.MinWorkers = min(rules.MinWorkers, int(*elastic.MinReplicas))
		if rules.Decider == kubeflow.Worker {
			rules.Quorum = Any
		}
	}
	return rules
}

func pyTorchEnv(b *Blueprint, replica Replica) []variable {
	nodes := b.spec.TotalReplicas()
	variables := []variable{unbufferedPython, text("PET_NPROC_PER_NODE", cmp.Or(b.spec.NprocPerNode, "auto"))}
	if b.spec.HasLeader() {
		host, port := b.host(kubeflow.Master, 0), b.port(kubeflow.Master, 0)
		processes, _ := strconv.Atoi(b.spec.NprocPerNode) // auto, cpu and gpu count as one
		variables = append(variables,
			text("MASTER_ADDR", host), text("PET_MASTER_ADDR", host),
			text("MASTER_PORT", port), text("PET_MASTER_PORT", port),
			number("WORLD_SIZE", nodes*max(1, processes)),
			number("RANK", rank(b.spec, replica)), number("PET_NODE_RANK", rank(b.spec, replica)),
		)
	}
	if b.spec.ElasticPolicy == nil {
		return append(variables, number("PET_NNODES", nodes))
	}
	return append(variables, rendezvousEnv(b, b.spec.ElasticPolicy)...)
}

func rendezvousEnv(b *Blueprint, elastic *kubeflow.ElasticPolicy) []variable {
	port := b.port(kubeflow.Worker, 0)
	if elastic.RDZVPort != nil {
		port = strconv.Itoa(int(*elastic.RDZVPort))
	}
	// torchrun hosts the rendezvous on the node that takes this name for its own.
	host := cmp.Or(elastic.RDZVHost, b.ownHost(kubeflow.Worker, 0))
	variables := []variable{
		text("PET_NNODES", strconv.Itoa(int(*elastic.MinReplicas))+":"+strconv.Itoa(int(*elastic.MaxReplicas))),
		text("PET_RDZV_ENDPOINT", net.JoinHostPort(host, port)),
		text("PET_RDZV_BACKEND", string(cmp.Or(elastic.RDZVBackend, kubeflow.RDZVBackendC10D))),
	}
	if elastic.RDZVId != "" {
		variables = append(variables, text("PET_RDZV_ID", elastic.RDZVId))
	}
	if len(elastic.RDZVConf) > 0 {
		var options []string
		for _, option := range elastic.RDZVConf {
			options = append(options, option.Key+"="+option.Value)
		}
		variables = append(variables, text("PET_RDZV_CONF", strings.Join(options, ",")))
	}
	if elastic.Standalone {
		// torchrun reads this with int(), which an empty value would crash.
		variables = append(variables, text("PET_STANDALONE", "1"))
	}
	if elastic.MaxRestarts != nil {
		variables = append(variables, number("PET_MAX_RESTARTS", *elastic.MaxRestarts))
	}
	return variables
}

func pyTorchAutoscaler(b *Blueprint, _ Progress) []Object {
	elastic := b.spec.ElasticPolicy
	if elastic == nil || len(elastic.Metrics) == 0 {
		return nil
	}
	return []Object{&autoscalingv2.HorizontalPodAutoscaler{
		TypeMeta:   metav1.TypeMeta{APIVersion: autoscalingv2.SchemeGroupVersion.String(), Kind: "HorizontalPodAutoscaler"},
		ObjectMeta: b.meta(b.job.Name),
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: OwnerAPIVersion, Kind: b.kind.Name, Name: b.job.Name},
			MinReplicas:    elastic.MinReplicas, MaxReplicas: *elastic.MaxReplicas, Metrics: elastic.Metrics,
		},
	}}
}
