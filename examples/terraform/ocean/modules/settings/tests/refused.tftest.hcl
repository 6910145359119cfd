# The first run is sound, and each of the others has one fault.

variables {
  eks = {
    name                  = "prod"
    version               = "1.34"
    endpoint              = "https://prod.example.com"
    certificate_authority = "Q0E="
    service_cidr          = "172.20.0.0/16"
    security_group_id     = "sg-0e"
  }
  node_defaults = { subnet_ids = ["subnet-0a"] }
  launch_specs  = { web = { instance_types = ["m6i.large"], min_size = 2 } }
}

run "sound" {
  command = plan
}

run "fractional_size" {
  command = plan
  variables {
    cluster = { max_size = 2.5 }
  }
  expect_failures = [var.cluster]
}

run "no_cpus" {
  command = plan
  variables {
    cluster = { max_vcpu = 0 }
  }
  expect_failures = [var.cluster]
}

run "desired_above_maximum" {
  command = plan
  variables {
    cluster = { use_as_template_only = false, max_size = 3, desired_capacity = 4 }
  }
  expect_failures = [var.cluster]
}

run "nodes_from_a_template" {
  command = plan
  variables {
    cluster = { min_size = 1 }
  }
  expect_failures = [var.cluster]
}

run "both_lists" {
  command = plan
  variables {
    cluster = { whitelist = ["m6i.large"], blacklist = ["m5.large"] }
  }
  expect_failures = [var.cluster]
}

run "policies_without_role" {
  command = plan
  variables {
    cluster = { create_instance_profile = false, role_policy_arns = { a = "arn:aws:iam::aws:policy/A" } }
  }
  expect_failures = [var.cluster]
}

run "policy_name_for_arn" {
  command = plan
  variables {
    cluster = { role_policy_arns = { a = "A" } }
  }
  expect_failures = [var.cluster]
}

run "empty_batches" {
  command = plan
  variables {
    cluster = { update_policy = { batch_size_percentage = 0 } }
  }
  expect_failures = [var.cluster]
}

run "launch_spec_name_for_id" {
  command = plan
  variables {
    cluster = { update_policy = { launch_spec_ids = ["web"] } }
  }
  expect_failures = [var.cluster]
}

run "idle_automatic_headroom" {
  command = plan
  variables {
    cluster = { autoscaler = { is_auto_config = true } }
  }
  expect_failures = [var.cluster]
}

run "idle_manual_headroom" {
  command = plan
  variables {
    cluster = { autoscaler = { headroom = { num_of_units = 1 } } }
  }
  expect_failures = [var.cluster]
}

run "negative_headroom" {
  command = plan
  variables {
    cluster = { autoscaler = { is_enabled = true, headroom = { num_of_units = -1 } } }
  }
  expect_failures = [var.cluster]
}

run "misspelt_setting" {
  command = plan
  variables {
    cluster_as_given = { maximum = 3 }
  }
  expect_failures = [output.cluster]
}

run "misspelt_switch" {
  command = plan
  variables {
    cluster_as_given = { autoscaler = { enabled = true } }
  }
  expect_failures = [output.cluster]
}

run "misspelt_roll_setting" {
  command = plan
  variables {
    cluster_as_given = { update_policy = { roll = true } }
  }
  expect_failures = [output.cluster]
}

run "no_launch_spec" {
  command = plan
  variables {
    launch_specs = {}
  }
  expect_failures = [var.launch_specs]
}

run "no_types" {
  command = plan
  variables {
    launch_specs = { web = {} }
  }
  expect_failures = [output.launch_specs]
}

run "type_not_whitelisted" {
  command = plan
  variables {
    cluster = { whitelist = ["m5.large"] }
  }
  expect_failures = [output.launch_specs]
}

run "type_blacklisted" {
  command = plan
  variables {
    cluster = { blacklist = ["m6i.large"] }
  }
  expect_failures = [output.launch_specs]
}

run "minimums_above_cluster_maximum" {
  command = plan
  variables {
    cluster = { max_size = 1 }
  }
  expect_failures = [output.launch_specs]
}

run "no_instance_profile" {
  command = plan
  variables {
    cluster = { create_instance_profile = false }
  }
  expect_failures = [output.launch_specs]
}

run "two_instance_profiles" {
  command = plan
  variables {
    node_defaults = { subnet_ids = ["subnet-0a"], instance_profile = "mine" }
  }
  expect_failures = [output.launch_specs]
}
