uses: [guides/find]
setup: baton run support.toml --session run.jsonl --input 'ticket=Ines Okoro (ines@example.com) was charged twice.'
commands:
  - starts: baton save
    after: baton test && ! grep -q Okoro sessions/refund.json
