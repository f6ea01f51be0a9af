# Three replicas around one Valkey. docs/deployment.md says which secrets to make first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: pqdns
resources: [pqdnsd.yaml, valkey.yaml]
# A changed file gets a new name, which rolls the replicas.
configMapGenerator:
  - name: pqdnsd
    files: [pqdnsd.toml]
images:
  - name: pqdns
    newName: registry.example/pqdns # where you pushed it
    newTag: 0.1.0
