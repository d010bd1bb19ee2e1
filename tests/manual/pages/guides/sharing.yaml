commands:
  - starts: baton open
    keys:
      - see: FINISHED
  - starts: baton export tides --format html
    after: grep -q 'two high tides' run.html
  - starts: baton sessions tides --delete
    after: baton sessions 2>&1 | grep -q 'no session yet'
