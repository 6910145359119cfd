# The shortest example: a service and one burst of work, over two groups that waste the same and differ in price.
name: an hour with a burst
duration: 1h

groups:
  - {name: intel, types: [m6i.xlarge], size: 2, max: 10}
  - {name: amd, types: [m6a.xlarge], max: 10}
  - {name: compute, types: [c6a.2xlarge], max: 10}

services:
  - {name: web, replicas: 4, cpu: 750m, memory: 2Gi, maxUnavailable: 1}

batches:
  - {name: render, replicas: 12, cpu: 1500m, memory: 2Gi, at: 10m, takes: 20m}
