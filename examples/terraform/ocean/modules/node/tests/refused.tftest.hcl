# Each run has one fault.

variables {
  eks = {
    name                  = "prod"
    version               = "1.34"
    endpoint              = "https://prod.example.com"
    certificate_authority = "Q0E="
    service_cidr          = "172.20.0.0/16"
    security_group_id     = "sg-0e"
  }
}

run "negative_minimum" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"], min_size = -1 }
  }
  expect_failures = [var.node]
}

run "maximum_below_minimum" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"], min_size = 2, max_size = 1 }
  }
  expect_failures = [var.node]
}

run "fractional_size" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"], max_size = 1.5 }
  }
  expect_failures = [var.node]
}

run "type_without_size" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"], instance_types = ["m6i"] }
  }
  expect_failures = [var.node]
}

run "arm_type_on_x86_image" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"], instance_types = ["m6i.large", "m6g.large"] }
  }
  expect_failures = [var.node]
}

run "x86_type_on_arm_image" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"], ami_type = "AL2023_ARM_64_NVIDIA", instance_types = ["g4dn.xlarge"] }
  }
  expect_failures = [var.node]
}

run "preferred_type_not_allowed" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"], instance_types = ["m6i.large"], preferred_spot_types = ["m5.large"] }
  }
  expect_failures = [var.node]
}

run "spot_percentage" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"], spot_percentage = 101 }
  }
  expect_failures = [var.node]
}

run "short_draining_timeout" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"], draining_timeout = 299 }
  }
  expect_failures = [var.node]
}

run "no_security_group" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"], security_group_ids = [] }
  }
  expect_failures = [var.node]
}

run "role_for_profile" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"], instance_profile = "arn:aws:iam::111122223333:role/node" }
  }
  expect_failures = [var.node]
}

run "hop_limit" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"], metadata_http_put_response_hop_limit = 0 }
  }
  expect_failures = [var.node]
}

run "small_disk" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"], disk_size = 19 }
  }
  expect_failures = [var.node]
}

run "spots_own_tag" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"], tags = { "spotinst:ocean:launchspec:name" = "a" } }
  }
  expect_failures = [var.node]
}

run "ami_type" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"], ami_type = "AL2023" }
  }
  expect_failures = [var.node]
}

run "release_without_patch" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"], ami_release_version = "1.34-20251007" }
  }
  expect_failures = [var.node]
}

run "image_name_for_id" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"], ami_image_id = "amazon-eks-node" }
  }
  expect_failures = [var.node]
}

run "version_as_number" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"], kubernetes_version = 1.30 }
  }
  expect_failures = [var.node]
}

run "label_key" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"], kubernetes_labels = { "a,b" = "c" } }
  }
  expect_failures = [var.node]
}

run "label_value" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"], kubernetes_labels = { a = "$(id)" } }
  }
  expect_failures = [var.node]
}

run "label_value_with_line_end" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"], kubernetes_labels = { a = "b\n" } }
  }
  expect_failures = [var.node]
}

run "long_label_value" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"], kubernetes_labels = { a = format("%064d", 0) } }
  }
  expect_failures = [var.node]
}

run "label_that_stops_the_kubelet" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"], kubernetes_labels = { "node-role.kubernetes.io/web" = "" } }
  }
  expect_failures = [var.node]
}

run "label_of_ocean" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"], kubernetes_labels = { "spotinst.io/node-lifecycle" = "od" } }
  }
  expect_failures = [var.node]
}

run "taint_key" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"], kubernetes_taints = { "a b" = { effect = "NoSchedule" } } }
  }
  expect_failures = [var.node]
}

run "taint_value" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"], kubernetes_taints = { a = { value = "b:c", effect = "NoSchedule" } } }
  }
  expect_failures = [var.node]
}

run "taint_effect" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"], kubernetes_taints = { a = { effect = "NO_SCHEDULE" } } }
  }
  expect_failures = [var.node]
}

run "two_flags_in_one" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"], kubelet_additional_options = ["--v=2 --max-pods=9"] }
  }
  expect_failures = [var.node]
}

run "quoted_flag" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"], kubelet_additional_options = ["--v='2'"] }
  }
  expect_failures = [var.node]
}

run "systemd_specifier" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"], kubelet_additional_options = ["--root-dir=%h"] }
  }
  expect_failures = [var.node]
}

run "labels_by_flag" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"], kubelet_additional_options = ["--node_labels=a=b"] }
  }
  expect_failures = [var.node]
}

run "taints_by_flag" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"], kubelet_additional_options = ["--register-with-taints=a:NoSchedule"] }
  }
  expect_failures = [var.node]
}

run "bootstrap_options_on_al2023" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"], bootstrap_additional_options = ["--use-max-pods", "false"] }
  }
  expect_failures = [var.node]
}

run "two_bootstrap_words_in_one" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"], ami_type = "AL2_x86_64", bootstrap_additional_options = ["--use-max-pods false"] }
  }
  expect_failures = [var.node]
}

run "kubelet_flags_by_bootstrap" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"], ami_type = "AL2_x86_64", bootstrap_additional_options = ["--kubelet-extra-args", "--v"] }
  }
  expect_failures = [var.node]
}

run "negative_shutdown_period" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"], shutdown_grace_period_critical_pods = -1 }
  }
  expect_failures = [var.node]
}

run "critical_pods_outlast_shutdown" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"], shutdown_grace_period = 10 }
  }
  expect_failures = [var.node]
}

run "override_not_base64" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"], userdata_override_base64 = "#!/bin/bash" }
  }
  expect_failures = [var.node]
}

run "override_with_hook" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"], userdata_override_base64 = "YQ==", after_cluster_joining_userdata = "true" }
  }
  expect_failures = [var.node]
}

run "no_subnet" {
  command = plan
  variables {
    node = {}
  }
  expect_failures = [var.node]
}

run "newer_than_control_plane" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"], kubernetes_version = "1.35" }
  }
  expect_failures = [output.node]
}

run "two_versions" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"], kubernetes_version = "1.34", ami_release_version = "1.33.5-20251007" }
  }
  expect_failures = [output.node]
}

run "al2_after_its_end" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"], ami_type = "AL2_x86_64" }
  }
  expect_failures = [output.node]
}

run "al2_shutdown_without_drop_ins" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"], ami_type = "AL2_x86_64", kubernetes_version = "1.29" }
  }
  expect_failures = [output.node]
}

run "user_data_too_long" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"], before_cluster_joining_userdata = format("%012000d", 0) }
  }
  expect_failures = [output.node]
}

run "misspelt_setting" {
  command = plan
  variables {
    node     = { subnet_ids = ["subnet-0a"] }
    as_given = { taints = {} }
  }
  expect_failures = [output.node]
}

run "misspelt_taint_value" {
  command = plan
  variables {
    node     = { subnet_ids = ["subnet-0a"] }
    as_given = { kubernetes_taints = { a = { values = "b", effect = "NoSchedule" } } }
  }
  expect_failures = [output.node]
}
