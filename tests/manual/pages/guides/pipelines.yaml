replies:
  - when: [Triage this ticket, Login loops]
    times: 1
    text: '{"severity": "major", "summary": "The login page keeps on reloading"}'
  - when: [Triage this ticket, Login loops]
    text: '{"severity": "major", "summary": "The login page keeps reloading on Safari"}'
  - when: [Triage this ticket]
    text: '{"severity": "major", "summary": "Export does not work on Safari"}'
  - when: [Write a short reply]
    text: Thank you. We are looking into it.
commands:
  - starts: baton step researcher-writer
    keys:
      - press: " "
      - see: next_action
      - see: REJECTED
      - press: e
      - see: Ctrl-S
      - press: "\t"
      - press: Write the explainer
      - press: "\x13"
      - see: PASSED
      - press: " "
      - see: stale
      - press: "\rV"
      - see: '"text":'
      - press: " "
      - see: FINISHED
  - starts: baton run triage.toml --session good.jsonl
    after: grep -q 'Do not promise a date' good.jsonl
