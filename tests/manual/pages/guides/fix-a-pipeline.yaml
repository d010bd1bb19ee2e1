replies:
  - when: [Copy the facts]
    text: '{"event": "picnic", "when": "Friday at noon", "where": "Riverside Park", "house_rule": "no dogs"}'
  - when: [Think of a title, '"house_rule":{']
    text: '{"title": "Picnic", "game": "Frisbee", "when": "Friday at noon", "where": "Riverside Park", "house_rule": "no dogs"}'
  - when: [Think of a title]
    text: '{"title": "Picnic", "game": "Frisbee", "when": "Friday at noon", "where": "Riverside Park"}'
  - when: [must tell the guests]
    text: Join our picnic on Friday at noon in Riverside Park. Please bring no dogs.
  - when: [Write an invitation]
    text: Join our picnic on Friday at noon in Riverside Park. We will play Frisbee.
commands:
  - starts: baton step
    keys:
      - see: READY
      - press: c
      - see: FINISHED
  - starts: baton open
    keys:
      - see: FINISHED
      - press: "g]R\r"
      - see: PASSED h4
      - press: c
      - see: FINISHED
      - press: d
      - see: payload house_rule
      - press: "\e"
      - gone: payload house_rule
      - press: "C\r"
      - see: 10/10 100% (72–100)  10/10 100%
      - see: Esc close
      - see: ▲ better
      - press: "\e"
      - gone: ▲ better
