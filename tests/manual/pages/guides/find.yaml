replies:
  - when: [Triage this ticket]
    text: '{"problem": "a double charge", "invoice": "7741"}'
  - when: [on invoice 7741]
    text: Sorry about that. We will refund invoice 7741.
  - when: [Answer a customer]
    text: Sorry about that. What is your invoice number?
commands:
  - starts: baton open
    keys:
      - see: FINISHED
      - press: O
      - see: Overview
      - press: O
      - gone: Overview
      - press: f
      - see: context-lost
      - press: "t7741\r"
      - see: Dropped at h2 by the template
      - press: "\e"
      - gone: Dropped at h2
  - starts: baton run support.toml --session paused
    exit: 3
