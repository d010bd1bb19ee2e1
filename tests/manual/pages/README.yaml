uses: [guides/apps]
commands:
  - starts: baton step
    keys: [press: " ", see: REJECTED h1, press: e, see: Editing h1, press: "\e", gone: Editing h1]
  - starts: baton proxy --sample
    keys: [see: "chef:request", press: " ", see: "shopper:request", press: " ", see: FINISHED, press: f, see: context-lost]
  - starts: baton open --sample
    keys: [see: null-passed-on]
  - { starts: cargo run, run_by: the release workflow }
  - { starts: cargo test, run_by: .ci/run }
  - { starts: uv tool install, run_by: the release workflow }
  - starts: $EDITOR request.json
    after: |
      sed 's/three-course menu\./& Keep it under $90./' request.json > edited.json
      mv edited.json request.json
  - starts: $EDITOR app.py
    after: |
      sed 's/Brief: {brief}/& Keep it under $90./' app.py > edited.py
      mv edited.py app.py
