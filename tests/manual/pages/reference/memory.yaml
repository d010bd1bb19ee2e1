replies:
  - text: A draft that is long enough to be noted down, since it has a good deal more than eighty characters.
fragments: |
  baton run fragment.toml --model ollama/llama3.2 --session run.jsonl
  baton memory run.jsonl > memory.txt
  grep '"status": "complete"' memory.txt
  grep -E '"[0-9-]{10}: A draft' memory.txt
