# Runs the suite on each pull request. GitHub reads this only from .github/workflows at the top of a repository.
#
# traced-harness is not on PyPI, and a package of that name there would be a stranger's. Either commit its wheel
# (`pip wheel --no-deps --wheel-dir vendor PATH/TO/CLONE`), or set the repository variable HARNESS_SOURCE to
# git+https://HOST/OWNER/REPOSITORY@COMMIT.
#
# Set the secret HARNESS_API_KEY. If a runner cannot reach the model of harness.toml, as with one on localhost,
# set the variables HARNESS_MODEL and HARNESS_BASE_URL too.
name: Agent gate

on:
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: agent-gate-${{ github.ref }}
  cancel-in-progress: true

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install
        env:
          SOURCE: ${{ vars.HARNESS_SOURCE }}
        run: |
          wheels=(vendor/traced_harness-*.whl)
          if [ -z "$SOURCE" ] && [ ! -f "${wheels[0]}" ]; then
            echo "::error::Commit the wheel of traced-harness to vendor/, or set the variable HARNESS_SOURCE."
            exit 2
          fi
          pip install "${SOURCE:-${wheels[0]}}"
          if [ -f requirements.txt ]; then pip install -r requirements.txt; fi
      # Exits with 1 if the agent is worse, and with 2 if it could not be measured.
      # To have a baseline, commit what `harness compare suite.csv --repeats 3 --json` prints as baseline.json.
      - name: Compare
        env:
          HARNESS_API_KEY: ${{ secrets.HARNESS_API_KEY }}
          HARNESS_MODEL: ${{ vars.HARNESS_MODEL }}
          HARNESS_BASE_URL: ${{ vars.HARNESS_BASE_URL }}
          OTEL_TRACES_EXPORTER: none
        run: |
          gate=(--fail-under 0.9)
          if [ -f baseline.json ]; then gate+=(--baseline baseline.json --fail-if-worse); fi
          harness compare suite.csv --repeats 3 "${gate[@]}" --junit junit.xml --markdown summary.md --json > report.json
      - name: Summarise
        if: ${{ !cancelled() }}
        run: if [ -f summary.md ]; then cat summary.md >> "$GITHUB_STEP_SUMMARY"; fi
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: agent-gate
          path: |
            junit.xml
            report.json
