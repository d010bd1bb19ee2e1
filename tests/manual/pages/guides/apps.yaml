replies:
  - { when: [You are the planner, keeps the budget], text: "A festive birthday dinner on Friday, for under $90." }
  - { when: [You are the planner], text: "A birthday dinner on Friday, with a festive three-course menu." }
  - { when: [You are the chef, $90], text: "Tomato soup, mushroom risotto and lemon tart. It stays under $90." }
  - { when: [You are the chef], text: "Oysters, beef Wellington and a chocolate souffle. It costs about $240." }
  - { when: [You are the shopper, risotto], text: "Tomatoes, rice, mushrooms and lemons, for under $90." }
  - { when: [You are the shopper], text: "Oysters, beef fillet, puff pastry and chocolate, for about $240." }
commands:
  - starts: baton proxy -- python
    keys:
      - see: Space sends this request of chef
      - see: chef:request
      - press: " "
      - see: Space sends this request of shopper
      - press: c
      - see: The app has ended
      - press: o
      - see: The app's output
      - press: "\e"
      - gone: The app's output
  - starts: baton proxy --break
    keys:
      - see: Paused at h2
      - press: "\rG\r"
      - see: Ctrl-S keep
      - paste: " Keep it under $90."
      - press: "\x13"
      - gone: Ctrl-S keep
      - press: c
      - see: "It last printed: Tomatoes"
  - starts: baton proxy --contracts
    keys:
      - see: REJECTED
      - press: "r\r"
      - see: PASSED
      - press: c
      - see: "It last printed: Tomatoes"
