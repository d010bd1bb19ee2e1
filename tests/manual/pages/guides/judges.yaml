replies:
  - when: [item_1]
    text: >-
      {"item_1": {"reason": "The planner has chosen them.", "answer": "yes"},
      "item_2": {"reason": "Nothing is booked.", "answer": "no"},
      "item_3": {"reason": "It has no dates.", "answer": "no"}}
  - when: [What would you do next]
    text: '{"steps": ["Choose the sights", "Book a hotel"], "questions": ["Which weekend?"]}'
  - when: [Plan a weekend]
    times: 1
    text: '{"plan": "Visit Alfama.", "budget": "400 euros"}'
  - when: [Plan a weekend]
    text: '{"plan": "Perhaps Alfama, for its views.", "budget": "400 euros"}'
  - when: [Is a reason given, for its views]
    text: '{"reason": "Each choice has a reason.", "answer": "yes"}'
  - when: [Is a reason given]
    text: '{"reason": "It does not say why to visit Alfama.", "answer": "no"}'
  - when: [tool_call_id]
    text: Book a hotel in Alfama.
  - when: [receive_handoff]
    calls: [receive_handoff, "{}"]
  - text: Book a hotel in Alfama.
commands:
  - starts: baton run trip.toml --session
  - starts: baton run trip.toml
    exit: 3
  - starts: baton probe
    exit: 1
