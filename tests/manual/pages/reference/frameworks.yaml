uses: [guides/apps]
setup: |
  sed 's/wish = .*/wish = "Cook something for twelve colleagues, on a small budget."/' app.py > other.py
  baton proxy --headless --session run.jsonl -- sh -c 'python app.py && python other.py'
