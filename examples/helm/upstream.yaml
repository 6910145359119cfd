# For upstream's own chart, cluster-autoscaler/cluster-autoscaler. It changes the image and two flags, and goes after
# the values that you have. docs/install.md has the command, and the way back.
image:
  repository: registry.example.com/plimsoll # CHANGE to the image that you built and pushed.
  tag: dev

extraArgs:
  # This replaces your expander. To keep your priorities, write priority,price.
  expander: price
  # Moves pods to lower the bill. To see first what it would move, add consolidation-dry-run: true.
  consolidation: true
