uses: [guides/apps]
setup: baton proxy --headless --session run.jsonl -- python app.py
