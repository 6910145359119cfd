# For charts/plimsoll with Spot Ocean, after aws.yaml: -f aws.yaml -f ocean.yaml. Read the warning in docs/ocean.md first.
# The Auto Scaling groups of aws.yaml compete with Ocean's launch specs. Empty aws.clusterName to do without them.
#
#   kubectl -n kube-system create secret generic spot-credentials --from-file=credentials=$HOME/.spotinst/credentials
ocean:
  cluster: my-cluster # CHANGE to the Ocean cluster's ID, name or controller ID.
  credentialsSecret: spot-credentials
