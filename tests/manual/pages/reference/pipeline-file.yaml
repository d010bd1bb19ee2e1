files:
  findings.schema.json: '{"type": "object", "properties": {"findings": {"type": "array"}, "open_questions": {"type": "array"}}}'
  agents.toml: |
    [agents.researcher]
    contract = "findings"
    next = "briefer"
    [agents.briefer]
    contract = "briefing"
    next = "writer"
    [agents.writer]
    prompt = "{{ received.completed }} {{ received.watch_out_for }}"
fragments: cat agents.toml fragment.toml > whole.toml && baton check whole.toml
