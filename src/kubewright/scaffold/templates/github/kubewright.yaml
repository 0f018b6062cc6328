# A pull request gets a read-only preview. A merge applies staging, saves a plan for production, and
# applies that plan once it is approved. Each morning, both clusters are checked for drift.
# A branch or a fork brings its own copy of this file, so the conditions here only catch mistakes.
# The settings in README.md are what keeps others away from the clusters.
name: Kubewright

on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: "17 5 * * *"

permissions:
  contents: read

concurrency: ${{ github.event_name }}-${{ github.ref }}

defaults:
  run:
    shell: bash

env:
  KUBEWRIGHT_STATE: ${{ vars.KUBEWRIGHT_STATE }}

jobs:
  preview:
    if: github.event_name == 'schedule' || github.event.pull_request.head.repo.full_name == github.repository
    runs-on: %%runner
    timeout-minutes: 30
    permissions:
      contents: read
      id-token: write
      pull-requests: write
    environment: preview
    env:
      KUBECONFIG: staging.kubeconfig:production.kubeconfig
    steps:%%guard
      - uses: actions/checkout@v5
%%install%%preview_login
      - name: Log in to the clusters, with the role view
        run: |
          printf '%s\n' "$STAGING" > staging.kubeconfig
          printf '%s\n' "$PRODUCTION" > production.kubeconfig
        env:
          STAGING: ${{ secrets.STAGING_VIEW_KUBECONFIG }}
          PRODUCTION: ${{ secrets.PRODUCTION_VIEW_KUBECONFIG }}
      - name: Preview
        if: github.event_name == 'pull_request'
        run: |
          for name in staging production; do
            kubewright apply -f cluster.yaml --env "$name" --read-only -o markdown
            echo
          done | tee -a "$GITHUB_STEP_SUMMARY" > preview.md
          if [ "$(wc -c < preview.md)" -gt 65000 ]; then
            echo "The preview is too long for a comment. See $RUN" > preview.md
          fi
          gh pr comment "$NUMBER" --body-file preview.md --edit-last --create-if-none
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}
          RUN: ${{ github.server_url }}/${{ github.repository }}/actions/runs/${{ github.run_id }}
      - name: Check for drift
        if: github.event_name == 'schedule'
        run: |
          status=0
          for name in staging production; do
            kubewright apply -f cluster.yaml --env "$name" --read-only --detailed-exitcode || status=1
          done
          exit "$status"

  staging:
    if: github.event_name == 'push'
    runs-on: %%runner
    timeout-minutes: 360
    permissions:
      contents: read
      id-token: write
    environment: staging
    steps:%%guard
      - uses: actions/checkout@v5
%%install%%apply_login
      - name: Apply
        run: kubewright apply -f cluster.yaml --env staging --yes --no-create-kube-config
        env:
          SOPS_AGE_KEY: ${{ secrets.SOPS_AGE_KEY }}

  production-plan:
    needs: staging
    runs-on: %%runner
    timeout-minutes: 30
    permissions:
      contents: read
      id-token: write
    environment: production-plan
    steps:%%guard
      - uses: actions/checkout@v5
%%install%%apply_login
      - name: Save the plan
        run: |
          kubewright apply -f cluster.yaml --env production --save-plan plan.json -o markdown \
            >> "$GITHUB_STEP_SUMMARY"
        env:
          SOPS_AGE_KEY: ${{ secrets.SOPS_AGE_KEY }}
      - uses: actions/upload-artifact@v4
        with:
          name: plan
          path: plan.json
          overwrite: true

  # Its environment waits for a reviewer, who reads the plan in the run's summary.
  production:
    needs: production-plan
    runs-on: %%runner
    timeout-minutes: 360
    permissions:
      contents: read
      id-token: write
    environment: production
    steps:%%guard
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v4
        with:
          name: plan
%%install%%apply_login
      - name: Apply the plan
        run: kubewright apply --plan plan.json --yes --no-create-kube-config
        env:
          SOPS_AGE_KEY: ${{ secrets.SOPS_AGE_KEY }}
