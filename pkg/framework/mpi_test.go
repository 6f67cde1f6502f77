package framework_test

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
	"github.com/training-apiserver/training-apiserver/pkg/framework"
)

const mpiRoles = "launcher: {POD}, worker: {replicas: 2, POD}"

func discover(t *testing.T, files map[string]string) []string {
	t.Helper()
	shell := exec.Command("sh")
	shell.Stdin = strings.NewReader(files["discover_hosts.sh"])
	output, err := shell.Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.Fields(string(output))
}

func TestHostFiles(t *testing.T) {
	for spec, want := range map[string][2]string{
		"slotsPerWorker: 4": {"j-worker-0.j slots=4\nj-worker-1.j slots=4\n", "j-worker-1.j"},
		"mpiImplementation: Intel, runLauncherAsWorker: true": {"j-launcher.j:1\nj-worker-0.j:1\nj-worker-1.j:1\n", "j-launcher.j j-worker-1.j"},
		"launchMethod: Exec":      {"j-worker-0 slots=1\nj-worker-1 slots=1\n", "j-worker-1:1"},
		"servicePerReplica: true": {"j-worker-0.j.ns.svc slots=1\nj-worker-1.j.ns.svc slots=1\n", "j-worker-1.j.ns.svc"},
	} {
		objects := framework.New(job(mpi, spec+", "+mpiRoles), framework.Site{}).Objects(framework.Progress{RunningWorkers: []int{1}})
		files := find[*corev1.ConfigMap](t, objects, "j-config").Data
		same(t, [2]string{files["hostfile"], strings.Join(discover(t, files), " ")}, want)
	}
}

func TestHostFilesOfTheLargestJobs(t *testing.T) {
	for length, refused := range map[int]bool{30: false, 51: true} {
		j := mostWorkers(mpi, strings.Repeat("n", length))
		workers := j.Spec.Role(kubeflow.Worker).Count()
		same(t, workers < 9999, refused)
		files := find[*corev1.ConfigMap](t, framework.Render(j, framework.Site{}), j.Name+"-config").Data
		if size := len(files["hostfile"]) + len(files["discover_hosts.sh"]); size > corev1.MaxSecretSize {
			t.Errorf("the files take %d bytes", size)
		}
		var hosts []string
		var lines strings.Builder
		for i := range workers {
			hosts = append(hosts, fmt.Sprintf("%s-worker-%d.%[1]s", j.Name, i))
			lines.WriteString(hosts[i] + " slots=1\n")
		}
		slices.Sort(hosts)
		same(t, files["hostfile"] == lines.String() && slices.Equal(discover(t, files), hosts), true)
	}
}

func TestSSHKeysSuitThePodsUser(t *testing.T) {
	for spec, private := range map[string]bool{
		"launcher: {POD}": true,
		"launcher: {POD}, sshAuthMountPath: /home/user/.ssh":                                                        false,
		"launcher: {template: {spec: {securityContext: {runAsUser: 1000}, containers: [{}]}}}":                      false,
		"launcher: {template: {spec: {containers: [{securityContext: {runAsUser: 0}}]}}}, sshAuthMountPath: /x/ssh": true,
	} {
		volumes := find[*corev1.Pod](t, framework.Render(job(mpi, spec), framework.Site{}), "j-launcher").Spec.Volumes
		same(t, volumes[1].Secret.DefaultMode != nil, private)
	}
}

func TestSSHKeysAreAPair(t *testing.T) {
	secret := find[*corev1.Secret](t, framework.Render(job(mpi, mpiRoles), framework.Site{}), "j-ssh")
	if err := framework.GenerateKeys(secret); err != nil {
		t.Fatal(err)
	}
	private, err := ssh.ParsePrivateKey(secret.Data["ssh-privatekey"])
	if err != nil {
		t.Fatal(err)
	}
	same(t, secret.Data["ssh-publickey"], ssh.MarshalAuthorizedKey(private.PublicKey()))
}

func TestLabelsAndCommandsFollowTheLaunchMethod(t *testing.T) {
	for method, want := range map[string]string{
		"SSH":  "mpi-operator launcher, worker 2 [/usr/sbin/sshd -De] []",
		"Exec": "mpijob-controller master,  1 [sleep] [365d]",
	} {
		objects := framework.Render(job(mpi, "runLauncherAsWorker: true, launchMethod: "+method+", "+mpiRoles), framework.Site{})
		launcher, worker := find[*corev1.Pod](t, objects, "j-launcher"), find[*corev1.Pod](t, objects, "j-worker-1")
		same(t, fmt.Sprintf("%s %s, %s %s %v %v", launcher.Labels[kubeflow.OperatorNameLabel], launcher.Labels[kubeflow.JobRoleLabel],
			worker.Labels[kubeflow.JobRoleLabel], worker.Labels[kubeflow.ReplicaIndexLabel], worker.Spec.Containers[0].Command, worker.Spec.Containers[0].Args), want)
	}
}

func TestExecRights(t *testing.T) {
	j := job(mpi, "launchMethod: Exec, worker: {replicas: 2, POD}, launcher: {template: {spec: {serviceAccountName: mine, containers: [{}]}}}")
	blueprint := framework.New(j, framework.Site{HelperImage: "example.com/controller:1"})
	objects := blueprint.Objects(framework.Progress{})
	same(t, len(find[*rbacv1.Role](t, objects, "j-launcher").Rules), 0)
	same(t, find[*rbacv1.RoleBinding](t, objects, "j-launcher").Subjects[0].Name, "mine")
	same(t, slices.ContainsFunc(objects, func(o framework.Object) bool { _, ok := o.(*corev1.ServiceAccount); return ok }), false)
	same(t, find[*rbacv1.Role](t, blueprint.Objects(framework.Progress{Workers: []int{1}}), "j-launcher").Rules, []rbacv1.PolicyRule{
		{APIGroups: []string{""}, Resources: []string{"pods/exec"}, Verbs: []string{"create", "get"}, ResourceNames: []string{"j-worker-1"}},
	})
	same(t, blueprint.Pod(framework.Replica{Role: kubeflow.Launcher}).Spec.InitContainers[0].Image, "example.com/controller:1")
}
