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

run "newest_image_for_the_cluster" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"] }
  }
  assert {
    condition     = output.node.image_parameter == "/aws/service/eks/optimized-ami/1.34/amazon-linux-2023/x86_64/standard/recommended/image_id"
    error_message = "Wrong parameter."
  }
}

run "al2023_release" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"], ami_type = "AL2023_ARM_64_STANDARD", ami_release_version = "1.33.5-20251007" }
  }
  assert {
    condition     = output.node.image_parameter == "/aws/service/eks/optimized-ami/1.33/amazon-linux-2023/arm64/standard/amazon-eks-node-al2023-arm64-standard-1.33-v20251007/image_id"
    error_message = "Wrong parameter."
  }
}

run "al2_version" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"], ami_type = "AL2_ARM_64", kubernetes_version = "1.32" }
  }
  assert {
    condition     = output.node.image_parameter == "/aws/service/eks/optimized-ami/1.32/amazon-linux-2-arm64/recommended/image_id"
    error_message = "Wrong parameter."
  }
}

run "al2_release" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"], ami_type = "AL2_x86_64_GPU", ami_release_version = "1.32.3-20250505" }
  }
  assert {
    condition     = output.node.image_parameter == "/aws/service/eks/optimized-ami/1.32/amazon-linux-2-gpu/amazon-eks-gpu-node-1.32-v20250505/image_id"
    error_message = "Wrong parameter."
  }
}

run "override_loses_only_its_line_ends" {
  command = plan
  variables {
    node = { subnet_ids = ["subnet-0a"], userdata_override_base64 = "YQ\r\n==\n" }
  }
  assert {
    condition     = output.node.user_data == "YQ=="
    error_message = "The override was changed."
  }
}
