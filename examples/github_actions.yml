# Runs precommit on each pull request, and nightly in four shards.
# Add --target and your own suite files to both `clvet run` lines as needed.
on:
  pull_request:
  schedule: [{cron: "0 2 * * *"}]

jobs:
  precommit:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    env: {CLVET_CACHE_DIR: .clvet-cache}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with: {path: .clvet-cache, key: "clvet-${{ github.sha }}", restore-keys: clvet-}
      - run: pip install .          # or wherever your clvet comes from
      - run: clvet run --junit out/junit.xml --html out/report.html
      - uses: actions/upload-artifact@v4
        if: always()
        with: {name: precommit, path: out}

  nightly:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    strategy: {fail-fast: false, matrix: {shard: [1, 2, 3, 4]}}
    steps:
      - uses: actions/checkout@v4
      - run: pip install .
      - run: clvet run --mode nightly --shard ${{ matrix.shard }}/4 --json shard-${{ matrix.shard }}.json
      - uses: actions/upload-artifact@v4
        if: always()
        with: {name: "shard-${{ matrix.shard }}", path: "shard-*.json"}

  report:
    if: always() && github.event_name == 'schedule'
    needs: nightly
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: pip install .
      - uses: actions/download-artifact@v4
        with: {merge-multiple: true}
      - run: clvet report shard-*.json --json out/nightly.json --html out/nightly.html
      - uses: actions/upload-artifact@v4
        if: always()
        with: {name: nightly, path: out}
