# Makes `images:` rename the controller's image where it is passed as a flag, too.
images:
- {kind: Deployment, path: spec/template/metadata/annotations/mpi-exec-image}
