uses: [guides/find]
replies:
  - when: [Is it polite]
    text: '{"reason": "It apologises.", "answer": "yes"}'
  - when: [on invoice 7741, gpt-5.4-mini]
    text: Sorry. We will refund invoice 7741.
commands:
  - starts: baton test
  - starts: baton test
    exit: 1
  - starts: baton test --junit
    after: grep -q '<testsuite' results.xml
