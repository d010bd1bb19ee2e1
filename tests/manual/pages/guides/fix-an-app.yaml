uses: [guides/apps]
commands:
  - starts: $EDITOR
    after: |
      added='The guest asked: Plan a birthday dinner for my sister on Friday. Keep it under $90.'
      sed "s/three-course menu\./& $added/" request.json > edited.json
      mv edited.json request.json
  - { starts: baton test, exit: 1 }
  - starts: baton proxy --headless --session second
    before: |
      sed 's/ The guest asked: {wish}//' app.py > undone.py
      mv undone.py app.py
  - starts: baton open
    keys:
      - press: f
      - see: Enter evidence
      - press: 1e
      - see: editing messages.1.content
      - paste: " Keep it under $90."
      - press: "\x13"
      - gone: Ctrl-S keep
      - press: " "
      - see: Tomato soup
      - press: c
      - see: Tomatoes, rice
      - press: d
      - see: First divergence
      - press: "\e"
      - gone: First divergence
      - press: C
      - see: How many runs?
      - press: "\r"
      - see: 0/10   0% (0–28)    10/10 100% (72–100)  ▲ better
      - see: Esc close
      - press: "\e"
      - gone: ▲ better
      - press: w
      - see: Enter save
      - press: "\r"
      - see: Saved
