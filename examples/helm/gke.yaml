# For charts/plimsoll on GKE. Read docs/gke.md first, and set the values marked CHANGE.
# Add your prices with --set-file rates=gke-rates.csv.
image:
  repository: registry.example.com/plimsoll # CHANGE to the image that you built and pushed.
  tag: dev

cloudProvider: gke
gke:
  cluster: projects/my-project/locations/us-central1/clusters/my-cluster # CHANGE
  serviceAccount: plimsoll@my-project.iam.gserviceaccount.com # CHANGE to the account for Workload Identity.
discovery:
  - dataproc:cluster=my-spark,role=spark-executor,min=0,max=10 # CHANGE. The limits are for each zone.

expander: price
consolidation:
  enabled: true
  dryRun: false # Set this first, to see what it would move.
