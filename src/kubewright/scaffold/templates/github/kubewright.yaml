# A pull request gets a preview, a merge applies ops, and a tag like apps-2027-01-31 applies apps.
# A branch, a tag or a fork brings its own copy of this file, so the conditions here only catch
# mistakes. The settings in README.md are what keeps others away from the clusters.
name: Kubewright

on:
  pull_request:
  push:
    branches: [main]
    tags: ["apps-*"]

permissions:
  contents: read

env:
  KUBEWRIGHT_STATE: ${{ vars.KUBEWRIGHT_STATE }}

jobs:
  preview:
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: %%runner
    permissions:
      contents: read
      id-token: write
      pull-requests: write
    strategy:
      fail-fast: false
      matrix:
        environment: [ops, apps]
    # A preview reads the cluster's keys, so it needs a protected environment too.
    environment: ${{ matrix.environment }}-preview
    env:
      ENVIRONMENT: ${{ matrix.environment }}
    steps:%%guard
      - uses: actions/checkout@v5
%%install%%preview_login
      - run: kubewright apply -f cluster.yaml --env "$ENVIRONMENT" -o markdown > preview.md
      - run: gh pr comment "$NUMBER" --body-file preview.md
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}

  apply:
    if: github.event_name == 'push'
    runs-on: %%runner
    timeout-minutes: 360
    permissions:
      contents: read
      id-token: write
    environment: ${{ github.ref_type == 'tag' && 'apps' || 'ops' }}
    concurrency: ${{ github.ref_type == 'tag' && 'apps' || 'ops' }}
    env:
      ENVIRONMENT: ${{ github.ref_type == 'tag' && 'apps' || 'ops' }}
    steps:%%guard
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - name: Require a merged commit
        run: |
          if ! git merge-base --is-ancestor HEAD origin/main; then
            echo "::error::This commit is not on main. Merge it, and tag the result."
            exit 1
          fi
%%install%%apply_login
      - run: kubewright apply -f cluster.yaml --env "$ENVIRONMENT" --yes --no-create-kube-config
