uses: [guides/apps]
files:
  # Stands for an app with the OpenTelemetry SDK, which tests/live/frameworks/listen.py runs for real.
  traced_app.py: |
    import os
    from urllib.request import Request, urlopen

    url = os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"] + "/v1/traces"
    urlopen(Request(url, open("trace.json", "rb").read(), {"Content-Type": "application/json"}))
  logs.jsonl: |
    {"resourceLogs": []}
setup: |
  sed 's/my sister/my brother/' app.py > other.py
  for app in app other; do
    baton proxy --headless --session $app.jsonl -- python $app.py
    baton export $app.jsonl --format otlp | python -m json.tool --compact >> traces.jsonl
  done
  head -1 traces.jsonl | tee spans.jsonl > trace.json
commands:
  - { starts: baton open, keys: [see: planner→chef] }
  - { starts: baton listen -- python, keys: [see: The app ended, see: planner → chef] }
  # The scripted server takes only text.
  - starts: baton export run.jsonl --format otlp-proto
    replace: { "http://127.0.0.1:6006": $SERVER, "curl ": "base64 | curl " }
