# Servers on Hetzner Cloud, a cluster on them and a namespace, in one apply.
# This has never run on Hetzner Cloud.
#
#   export HCLOUD_TOKEN=...
#   kubewright provider install && terraform init
#   terraform apply -var 'allowed_cidrs=["198.51.100.7/32"]'

terraform {
  required_providers {
    kubewright = { source = "terraform.local/kubewright/kubewright" }
    hcloud     = { source = "registry.terraform.io/hetznercloud/hcloud", version = "~> 1.45" }
    kubernetes = { source = "registry.terraform.io/hashicorp/kubernetes", version = "~> 3.1.0" }
  }
}

variable "allowed_cidrs" {
  description = "Who may reach sshd and the API."
  type        = list(string)
}

variable "public_key_file" {
  description = "The public half of a key that your ssh uses."
  type        = string
  default     = "~/.ssh/id_ed25519.pub"
}

locals {
  # To replace a server, give it a new name and address: a host's name is its identity.
  servers = {
    cp-1   = { group = "control-plane", private_address = "10.0.0.11" }
    cp-2   = { group = "control-plane", private_address = "10.0.0.12" }
    cp-3   = { group = "control-plane", private_address = "10.0.0.13" }
    node-1 = { group = "nodes", private_address = "10.0.0.21" }
    node-2 = { group = "nodes", private_address = "10.0.0.22" }
  }
  roles = { control-plane = "ControlPlane", nodes = "Node" }
}

resource "hcloud_ssh_key" "operator" {
  name       = "rack"
  public_key = file(pathexpand(var.public_key_file))
}

resource "hcloud_network" "rack" {
  name     = "rack"
  ip_range = "10.0.0.0/16"
}

resource "hcloud_network_subnet" "rack" {
  network_id   = hcloud_network.rack.id
  type         = "cloud"
  network_zone = "eu-central"
  ip_range     = "10.0.0.0/24"
}

# It filters the public addresses only.
resource "hcloud_firewall" "rack" {
  name = "rack"

  dynamic "rule" {
    for_each = ["22", "6443"]

    content {
      direction  = "in"
      protocol   = "tcp"
      port       = rule.value
      source_ips = var.allowed_cidrs
    }
  }
}

resource "hcloud_server" "host" {
  for_each = local.servers

  name         = each.key
  server_type  = "cx23"
  image        = "debian-12"
  location     = "nbg1"
  ssh_keys     = [hcloud_ssh_key.operator.id]
  firewall_ids = [hcloud_firewall.rack.id]
  user_data    = "#cloud-config\npackages: [dbus, iptables, nftables]\n"

  network {
    network_id = hcloud_network_subnet.rack.network_id
    ip         = each.value.private_address
    alias_ips  = []
  }

  lifecycle {
    # With this, the cluster drains a server before Terraform deletes it.
    create_before_destroy = true
    # A change to any of these would replace every server at once.
    ignore_changes = [image, ssh_keys, user_data]
  }
}

resource "kubewright_cluster" "rack" {
  name           = "rack"
  cloud_provider = "ssh"
  ssh            = { user = "root" }

  instance_groups = {
    for group, role in local.roles : group => {
      role = role
      hosts = {
        for name, server in local.servers : name => {
          address         = hcloud_server.host[name].ipv4_address
          private_address = server.private_address
        } if server.group == group
      }
    }
  }
}

provider "kubernetes" {
  host                   = kubewright_cluster.rack.host
  cluster_ca_certificate = kubewright_cluster.rack.cluster_ca_certificate

  exec {
    api_version = kubewright_cluster.rack.exec.api_version
    command     = kubewright_cluster.rack.exec.command
    args        = kubewright_cluster.rack.exec.args
  }
}

resource "kubernetes_namespace_v1" "web" {
  metadata {
    name = "web"
  }
}
