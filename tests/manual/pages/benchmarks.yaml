commands:
  - { starts: cargo bench, run_by: a contributor }
  - { starts: cargo bench, run_by: a contributor }
