# For charts/plimsoll on Huawei Cloud. Read docs/huawei.md first, and set the values marked CHANGE.
#
#   kubectl -n kube-system create secret generic cloud-config --from-file=cloud-config=huawei-cloud-config.ini
image:
  repository: registry.example.com/plimsoll # CHANGE to the image that you built and pushed.
  tag: dev

cloudProvider: huaweicloud
cloudConfig:
  secret: cloud-config
discovery:
  - asg:tag=cluster-autoscaler=my-cluster # CHANGE to a tag of your groups.

expander: price
consolidation:
  enabled: true
  dryRun: false # Set this first, to see what it would move.
