files:
  tickets/17.txt: Order A-1042 never came. I paid 40 dollars.
replies:
  - when: [Decide this refund]
    text: '{"order": "A-1042", "amount": 40}'
  - text: Your refund is on its way.
commands:
  - starts: baton run
    exit: 3
  - starts: baton review held/
    keys:
      - see: "Held for review: Refund 40 dollars?"
      - press: "a"
      - see: Enter approve
      - press: "The photo shows it\r"
      - see: h1 is approved
      - press: "C"
      - see: "Model: ollama/llama3.2"
      - press: "\r"
      - see: finished
  - starts: baton run
    exit: 3
  - starts: install
    replace: { reviewers: $(id -g), /srv/baton/held: team }
  - starts: bash nightly.sh
    replace: { /srv/baton/held: team }
    after: grep -q 'never came' waiting.json && find team -name 17.jsonl -perm 660 | grep -q .
