# Runs a project's tests against a real cluster. Copy it to .github/workflows/.
name: Test

on: [pull_request]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      # The requirements name pytest, and Kubewright by its git URL and a commit.
      - run: pip install -r requirements.txt
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - uses: actions/cache@v4
        with:
          path: ~/.cache/kubewright
          key: kubewright-${{ hashFiles('requirements.txt') }}
      - run: pytest
