"""Certificate CAs (CAs), certificates and kubeconfig files."""
