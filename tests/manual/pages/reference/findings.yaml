uses: [guides/apps]
setup: |
  sed 's/f"Brief: /"Brief: /' app.py > unfilled.py
  baton proxy --headless --session run.jsonl -- python unfilled.py
commands:
  - { starts: baton check, exit: 1 }
