replies:
  - { when: [about billing], text: '{"billing": true}' }
  - { when: [Arrange a refund], text: The second charge will be refunded. }
  - { when: [Fix these problems], text: Exports now include comments on paid plans. }
  - { when: [Write a release note], text: Exports now include comments. }
  - { when: [which plans, on paid plans], text: '{"ok": true, "problem": ""}' }
  - { when: [which plans], text: '{"ok": false, "problem": "No plan is named"}' }
  - { when: [easy to read], text: '{"ok": true, "problem": ""}' }
commands:
  - { starts: baton run support.toml --session, exit: 3 }
