mock_provider "spotinst" {
  mock_resource "spotinst_ocean_aws" {
    defaults = { id = "o-1a2b3c4d" }
  }
}

mock_provider "aws" {
  mock_data "aws_eks_cluster" {
    defaults = {
      arn                       = "arn:aws:eks:eu-west-1:111122223333:cluster/prod"
      version                   = "1.34"
      endpoint                  = "https://prod.example.com"
      certificate_authority     = [{ data = "Q0E=" }]
      kubernetes_network_config = [{ ip_family = "ipv4", service_ipv4_cidr = "172.20.0.0/16", service_ipv6_cidr = "" }]
      vpc_config                = [{ cluster_security_group_id = "sg-0e" }]
    }
  }
  mock_data "aws_partition" {
    defaults = { partition = "aws", dns_suffix = "amazonaws.com" }
  }
  mock_data "aws_ssm_parameter" {
    defaults = { insecure_value = "ami-0e" }
  }
}

variables {
  eks_cluster_name = "prod"
  node_defaults = {
    subnet_ids        = ["subnet-0a"]
    kubernetes_labels = { team = "shop", tier = "any" }
  }
  launch_specs = {
    web = {
      instance_types    = ["m6i.large"]
      kubernetes_labels = { tier = "web" }
      kubernetes_taints = { dedicated = { value = "web", effect = "NoSchedule" } }
    }
    off = { instance_types = ["m7g.large"], ami_type = "AL2023_ARM_64_STANDARD", max_size = 0, spot_percentage = 0 }
  }
}

run "defaults" {
  assert {
    condition = alltrue([
      spotinst_ocean_aws.this.autoscaler[0].autoscale_is_enabled == false,
      spotinst_ocean_aws.this.autoscaler[0].autoscale_is_auto_config == false,
      length(spotinst_ocean_aws.this.autoscaler[0].autoscale_headroom) == 0,
    ])
    error_message = "Ocean's autoscaler and headroom must be explicitly off."
  }
  assert {
    condition = alltrue([
      for r in [spotinst_ocean_aws.this, spotinst_ocean_aws_launch_spec.this["web"]] :
      r.instance_metadata_options[0].http_tokens == "required" && !r.associate_public_ip_address &&
      !r.update_policy[0].should_roll && r.update_policy[0].roll_config[0].respect_pdb &&
      r.image_id == "ami-0e" && r.security_groups == tolist(["sg-0e"]) && issensitive(r.user_data) &&
      r.iam_instance_profile == aws_iam_instance_profile.node[0].arn
    ])
    error_message = "The cluster or a launch spec lacks a default."
  }
  assert {
    condition     = spotinst_ocean_aws.this.region == "eu-west-1" && spotinst_ocean_aws.this.use_as_template_only
    error_message = "The cluster must be a template in the EKS cluster's region."
  }
  assert {
    condition = alltrue([
      spotinst_ocean_aws.this.spot_percentage == null,
      spotinst_ocean_aws_launch_spec.this["off"].strategy[0].spot_percentage == 0,
      spotinst_ocean_aws_launch_spec.this["off"].resource_limits[0].max_instance_count == 0,
      spotinst_ocean_aws_launch_spec.this["web"].resource_limits[0].max_instance_count == 1000,
    ])
    error_message = "Zero must reach a launch spec as zero, and the cluster must have no spot percentage."
  }
  assert {
    condition = alltrue([
      for spec in [spotinst_ocean_aws_launch_spec.this["web"]] : alltrue([
        { for label in spec.labels : label.key => label.value } == { team = "shop", tier = "web" },
        [for taint in spec.taints : "${taint.key}=${taint.value}:${taint.effect}"] == ["dedicated=web:NoSchedule"],
        strcontains(base64decode(spec.user_data), "\"--node-labels=team=shop,tier=web\""),
        strcontains(base64decode(spec.user_data), "\"--register-with-taints=dedicated=web:NoSchedule\""),
      ])
    ])
    error_message = "The launch spec and its user data must have the same labels and taints."
  }
  assert {
    condition     = length(aws_iam_role_policy_attachment.node) == 3 && aws_eks_access_entry.node[0].principal_arn == output.node_role_arn
    error_message = "The nodes' role cannot join the cluster."
  }
  assert {
    condition     = output.discovery_flag == "--node-group-auto-discovery=ocean:cluster=o-1a2b3c4d"
    error_message = "Wrong flag."
  }
}

run "update" {
  variables {
    cluster = {
      use_as_template_only    = false
      desired_capacity        = 5
      max_size                = 9
      create_instance_profile = false
      autoscaler              = { is_enabled = true, max_scale_down_percentage = 10, headroom = { num_of_units = 2 } }
      update_policy           = { should_roll = true }
    }
    node_defaults = { subnet_ids = ["subnet-0a"], instance_profile = "mine", ami_image_id = "ami-0f" }
  }

  assert {
    condition     = spotinst_ocean_aws.this.desired_capacity == 0 && spotinst_ocean_aws.this.max_size == 9
    error_message = "An update must change everything but desired_capacity."
  }
  assert {
    condition = alltrue([
      spotinst_ocean_aws.this.autoscaler[0].autoscale_is_enabled,
      spotinst_ocean_aws.this.autoscaler[0].autoscale_headroom[0].num_of_units == 2,
      spotinst_ocean_aws.this.autoscaler[0].autoscale_down[0].max_scale_down_percentage == 10,
      spotinst_ocean_aws_launch_spec.this["web"].update_policy[0].should_roll,
    ])
    error_message = "The autoscaler, its headroom and rolls must be there on request."
  }
  assert {
    condition     = output.node_role_arn == null && spotinst_ocean_aws_launch_spec.this["web"].iam_instance_profile == "mine"
    error_message = "A given instance profile must take the place of the module's."
  }
  assert {
    condition     = { for name, spec in spotinst_ocean_aws_launch_spec.this : name => spec.image_id } == { web = "ami-0f", off = "ami-0e" }
    error_message = "Only a launch spec that chooses no image may inherit ami_image_id."
  }
}

run "unknown_and_sensitive_values" {
  command = plan
  module {
    source = "./tests/later"
  }

  assert {
    condition     = output.names == ["job", "web"]
    error_message = "The launch specs must be known during the plan."
  }
}
