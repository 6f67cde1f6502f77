package framework

import (
	"encoding/json"
	"fmt"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
)

const (
	tfConfig = "TF_CONFIG"
	// tfPeers brings a large cluster into TF_CONFIG, which the kubelet expands.
	tfPeers = "TF_PEERS"
)

var tensorFlow = framework{rules: tensorFlowRules, env: tensorFlowEnv, peers: tensorFlowPeers}

func tensorFlowRules(spec *kubeflow.JobSpec) Rules {
	rules := leaderDecides(spec)
	if spec.SuccessPolicy != kubeflow.SuccessPolicyChief && rules.MinWorkers > 0 {
		rules.Decider = kubeflow.Worker
	}
	if spec.SuccessPolicy == kubeflow.SuccessPolicyWorker0 {
		rules.Quorum = First
	}
	if spec.EnableDynamicWorker {
		rules.MinWorkers, rules.ExpendableWorkers = minWorkers(spec, 1), true
	}
	return rules
}

func tensorFlowEnv(b *Blueprint, replica Replica) []variable {
	if b.spec.TotalReplicas() == 1 && !b.spec.EnableDynamicWorker {
		return nil
	}
	var variables []variable
	peers := b.peers()
	if b.storesPeers() {
		variables, peers = append(variables, b.peersVariable(tfPeers)), "$("+tfPeers+")"
	}
	task := fmt.Sprintf(`"task":{"type":%q,"index":%d}`, replica.Role, replica.Index)
	if b.spec.EnableDynamicWorker {
		return append(variables, text(tfConfig, `{"cluster":`+sparseCluster(b, replica, peers)+`,`+task+`}`))
	}
	return append(variables, text(tfConfig, `{"cluster":`+peers+`,`+task+`,"environment":"cloud"}`))
}

// sparseCluster holds only the replica and the parameter servers, so that workers can come and go.
func sparseCluster(b *Blueprint, replica Replica, servers string) string {
	cluster := `"worker":{}`
	if replica.Role == kubeflow.Worker {
		cluster = fmt.Sprintf(`"worker":{"%d":%q}`, replica.Index, tensorFlowAddress(b, replica.Role, replica.Index))
	} else if replica.Role != kubeflow.PS {
		cluster = fmt.Sprintf(`%q:%s,%s`, replica.Role, asJSON(tensorFlowAddresses(b, replica.Role)), cluster)
	}
	if b.spec.Role(kubeflow.PS).Count() > 0 {
		cluster += `,"ps":` + servers
	}
	return "{" + cluster + "}"
}

// tensorFlowPeers is the whole cluster or, with dynamic workers, the parameter servers.
func tensorFlowPeers(b *Blueprint) string {
	if b.spec.EnableDynamicWorker {
		return asJSON(tensorFlowAddresses(b, kubeflow.PS))
	}
	cluster := map[kubeflow.RoleName][]string{}
	for _, role := range b.spec.Roles {
		if role.Count() > 0 {
			cluster[role.Name] = tensorFlowAddresses(b, role.Name)
		}
	}
	return asJSON(cluster)
}

func tensorFlowAddresses(b *Blueprint, role kubeflow.RoleName) []string {
	addresses := make([]string, b.spec.Role(role).Count())
	for index := range addresses {
		addresses[index] = tensorFlowAddress(b, role, index)
	}
	return addresses
}

func tensorFlowAddress(b *Blueprint, role kubeflow.RoleName, index int) string {
	if b.servicePerReplica() && b.site.Address == nil {
		return b.host(role, index) + "." + b.job.Namespace + ".svc:" + b.port(role, index)
	}
	return b.address(role, index)
}

func asJSON[T []string | map[kubeflow.RoleName][]string](value T) string {
	encoded, _ := json.Marshal(value) // these types always encode
	return string(encoded)
}
