uses: [guides/apps]
setup: baton proxy --headless --session run.jsonl -- python app.py
commands:
  - starts: baton proxy --replay run.jsonl -- python
    before: baton proxy --headless --contracts contracts.toml -- python app.py
  - starts: baton proxy --replay run.jsonl --from
    keys: [see: chef]
