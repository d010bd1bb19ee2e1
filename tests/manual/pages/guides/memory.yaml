replies:
  - { when: [one short rule, charged twice], text: Confirm both charges. }
  - { when: [one short rule], text: Ask for the order number first. }
  - { when: [Answer this ticket], text: "Sorry about that. What is your order number?" }
commands:
  - starts: baton run desk.toml --memory redis
    live: true
    replace: { "redis://127.0.0.1:6379/0": "redis://127.0.0.1:$(cat redis.port)/0" }
    before: |
      python -c "import socket; s = socket.socket(); s.bind(('127.0.0.1', 0)); print(s.getsockname()[1])" > redis.port
      redis-server --bind 127.0.0.1 --port "$(cat redis.port)" --save '' > redis.log 2>&1 &
      echo $! > redis.pid
      grep -q -i 'ready to accept' <(tail -f -n +1 --pid "$(cat redis.pid)" redis.log 2>&1)
    after: kill "$(cat redis.pid)"
  - starts: baton run desk.toml --session transcript.jsonl
    after: "baton show transcript.jsonl h2 | grep '## coach'"
