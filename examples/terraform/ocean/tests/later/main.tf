# Calls the module as a configuration does that makes its network in the same run, and has a secret in a hook.

terraform {
  required_providers {
    spotinst = { source = "spotinst/spotinst" }
  }
}

resource "terraform_data" "id" {
  input = "0a"
}

module "ocean" {
  source = "../.."

  eks_cluster_name = "prod"
  cluster          = { role_policy_arns = { own = "arn:aws:iam::111122223333:policy/${terraform_data.id.output}" } }
  node_defaults = {
    subnet_ids         = split(",", "subnet-${terraform_data.id.output}")
    security_group_ids = ["sg-${terraform_data.id.output}"]
    tags               = { network = terraform_data.id.output }
  }
  launch_specs = {
    web = { instance_types = ["m6i.large"], before_cluster_joining_userdata = sensitive("echo secret") }
    job = { instance_types = ["c6i.large"], after_cluster_joining_userdata = "echo ${terraform_data.id.output}" }
  }
}

output "names" {
  value = keys(module.ocean.launch_spec_ids)
}
