# For charts/plimsoll on EKS. Set the values marked CHANGE.
image:
  repository: registry.example.com/plimsoll # CHANGE to the image that you built and pushed.
  tag: dev

aws:
  clusterName: my-cluster # CHANGE, here and in the IAM policy.
  # CHANGE to a role with a policy from examples/iam. With EKS Pod Identity, remove it and associate the role instead.
  roleARN: arn:aws:iam::111122223333:role/cluster-autoscaler

expander: price
consolidation:
  enabled: true
  dryRun: false # Set this first, to see what it would move.
