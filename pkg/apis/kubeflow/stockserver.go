package kubeflow

import corev1 "k8s.io/api/core/v1"

// DefaultTensorFlowImage runs a stock parameter server unless the job names another image.
const DefaultTensorFlowImage = "tensorflow/tensorflow:2.19.0"

// It uses only calls that TensorFlow 1.13 and later all have, since old jobs name old images.
const stockServerScript = `import json, os
import tensorflow as tf
config = json.loads(os.environ["TF_CONFIG"])
task = config["task"]
cluster = tf.train.ClusterSpec(config["cluster"])
tf.distribute.Server(cluster, job_name=task["type"], task_index=task["index"], protocol="grpc").join()
`

// StockParameterServer is the template of a parameter server that runs no user code.
func StockParameterServer(image string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{Spec: corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyOnFailure,
		Containers: []corev1.Container{{
			Name:    TFJobKind.Container,
			Image:   image,
			Command: []string{"python", "-c", stockServerScript},
		}},
	}}
}
