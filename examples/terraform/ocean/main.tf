data "aws_eks_cluster" "this" {
  name = var.eks_cluster_name
}

module "settings" {
  source = "./modules/settings"

  cluster          = var.cluster
  cluster_as_given = var.cluster
  node_defaults    = var.node_defaults
  launch_specs     = var.launch_specs

  eks = {
    name                  = var.eks_cluster_name
    version               = data.aws_eks_cluster.this.version
    endpoint              = data.aws_eks_cluster.this.endpoint
    certificate_authority = data.aws_eks_cluster.this.certificate_authority[0].data
    service_cidr          = local.network.ip_family == "ipv6" ? local.network.service_ipv6_cidr : local.network.service_ipv4_cidr
    security_group_id     = data.aws_eks_cluster.this.vpc_config[0].cluster_security_group_id
  }
}

locals {
  network  = data.aws_eks_cluster.this.kubernetes_network_config[0]
  cluster  = module.settings.cluster
  template = module.settings.template
  roll     = local.cluster.update_policy
}

data "aws_ssm_parameter" "template_image" {
  count = local.template.ami_image_id == null ? 1 : 0
  name  = local.template.image_parameter
}

data "aws_ssm_parameter" "image" {
  for_each = { for name, spec in module.settings.launch_specs : name => spec.image_parameter if spec.ami_image_id == null }
  name     = each.value
}

resource "spotinst_ocean_aws" "this" {
  name          = coalesce(local.cluster.name, var.eks_cluster_name)
  controller_id = coalesce(local.cluster.ocean_controller_id, var.eks_cluster_name)
  region        = split(":", data.aws_eks_cluster.this.arn)[3]

  min_size             = local.cluster.min_size
  max_size             = local.cluster.max_size
  desired_capacity     = coalesce(local.cluster.desired_capacity, local.cluster.min_size)
  use_as_template_only = local.cluster.use_as_template_only
  whitelist            = local.cluster.whitelist
  blacklist            = local.cluster.blacklist

  image_id                    = coalesce(local.template.ami_image_id, one(data.aws_ssm_parameter.template_image[*].insecure_value))
  user_data                   = sensitive(local.template.user_data)
  iam_instance_profile        = coalesce(local.template.instance_profile, one(aws_iam_instance_profile.node[*].arn))
  subnet_ids                  = local.template.subnet_ids
  security_groups             = local.template.security_group_ids
  associate_public_ip_address = local.template.associate_public_ip_address
  root_volume_size            = local.template.disk_size
  key_name                    = local.cluster.ec2_ssh_key
  monitoring                  = local.cluster.monitoring
  ebs_optimized               = local.cluster.ebs_optimized

  # No spot_percentage: Ocean takes it from the cluster or from the launch specs, never from both.
  fallback_to_ondemand       = local.cluster.fallback_to_ondemand
  grace_period               = local.cluster.grace_period
  draining_timeout           = local.template.draining_timeout
  utilize_reserved_instances = local.template.utilize_reserved_instances
  utilize_commitments        = local.template.utilize_commitments

  instance_metadata_options {
    http_tokens                 = local.template.http_tokens
    http_put_response_hop_limit = local.template.metadata_http_put_response_hop_limit
  }

  dynamic "tags" {
    for_each = local.template.tags
    content {
      key   = tags.key
      value = tags.value
    }
  }

  # Always written out, as Ocean takes a missing switch for "on".
  autoscaler {
    autoscale_is_enabled                 = local.cluster.autoscaler.is_enabled
    autoscale_is_auto_config             = local.cluster.autoscaler.is_auto_config
    autoscale_cooldown                   = local.cluster.autoscaler.cooldown
    enable_automatic_and_manual_headroom = local.cluster.autoscaler.enable_automatic_and_manual_headroom

    dynamic "autoscale_headroom" {
      for_each = local.cluster.autoscaler.headroom[*]
      content {
        num_of_units    = autoscale_headroom.value.num_of_units
        cpu_per_unit    = autoscale_headroom.value.cpu_per_unit
        memory_per_unit = autoscale_headroom.value.memory_per_unit
        gpu_per_unit    = autoscale_headroom.value.gpu_per_unit
      }
    }

    dynamic "autoscale_down" {
      for_each = local.cluster.autoscaler.max_scale_down_percentage[*]
      content {
        max_scale_down_percentage = autoscale_down.value
      }
    }

    resource_limits {
      max_vcpu       = local.cluster.max_vcpu
      max_memory_gib = local.cluster.max_memory_gib
    }
  }

  update_policy {
    should_roll      = local.roll.should_roll
    conditioned_roll = local.roll.conditioned_roll

    roll_config {
      batch_size_percentage        = local.roll.batch_size_percentage
      batch_min_healthy_percentage = local.roll.batch_min_healthy_percentage
      launch_spec_ids              = local.roll.launch_spec_ids
      respect_pdb                  = local.roll.respect_pdb
    }
  }

  lifecycle {
    # Scaling moves the target. Putting it back would terminate nodes.
    ignore_changes = [desired_capacity]
  }

  # Nodes need their permissions from the first launch until the last has gone.
  depends_on = [aws_iam_role_policy_attachment.node, aws_eks_access_entry.node]
}

resource "spotinst_ocean_aws_launch_spec" "this" {
  for_each = module.settings.launch_specs

  ocean_id = spotinst_ocean_aws.this.id
  name     = each.key

  image_id                    = each.value.ami_image_id == null ? data.aws_ssm_parameter.image[each.key].insecure_value : each.value.ami_image_id
  user_data                   = sensitive(each.value.user_data)
  iam_instance_profile        = coalesce(each.value.instance_profile, spotinst_ocean_aws.this.iam_instance_profile)
  subnet_ids                  = each.value.subnet_ids
  security_groups             = each.value.security_group_ids
  associate_public_ip_address = each.value.associate_public_ip_address
  root_volume_size            = each.value.disk_size
  instance_types              = each.value.instance_types
  preferred_spot_types        = each.value.preferred_spot_types
  preferred_od_types          = each.value.preferred_od_types
  restrict_scale_down         = each.value.restrict_scale_down

  resource_limits {
    min_instance_count = each.value.min_size
    max_instance_count = coalesce(each.value.max_size, local.cluster.max_size)
  }

  strategy {
    spot_percentage            = each.value.spot_percentage
    draining_timeout           = each.value.draining_timeout
    utilize_reserved_instances = each.value.utilize_reserved_instances
    utilize_commitments        = each.value.utilize_commitments
  }

  instance_metadata_options {
    http_tokens                 = each.value.http_tokens
    http_put_response_hop_limit = each.value.metadata_http_put_response_hop_limit
  }

  # These two only describe the node. The user data, made from the same maps, sets them.
  dynamic "labels" {
    for_each = each.value.kubernetes_labels
    content {
      key   = labels.key
      value = labels.value
    }
  }

  dynamic "taints" {
    for_each = each.value.kubernetes_taints
    content {
      key    = taints.key
      value  = taints.value.value
      effect = taints.value.effect
    }
  }

  dynamic "tags" {
    for_each = each.value.tags
    content {
      key   = tags.key
      value = tags.value
    }
  }

  update_policy {
    should_roll = coalesce(each.value.should_roll, local.roll.should_roll)

    roll_config {
      batch_size_percentage = local.roll.batch_size_percentage
      respect_pdb           = local.roll.respect_pdb
    }
  }

  # Without this, a template-only cluster refuses to lose its last launch spec, and cannot be destroyed.
  delete_options {
    force_delete = local.cluster.use_as_template_only
  }
}
