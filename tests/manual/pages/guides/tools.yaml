# config.toml wins over the page's mcp.json, so the scripted server stands for both programs.
files:
  ~/.config/baton/config.toml: |
    mcpServers.fetch.url = "${SERVER}/mcp"
    mcpServers.files.url = "${SERVER}/mcp"
tools:
  - { name: fetch, read_only: true, result: A tide is the rise and fall of the sea. }
  - { name: write_file, result: Wrote the file. }
replies:
  - when: [Wrote the file]
    text: I saved the text as tides.md.
  - when: [save them as]
    calls: [write_file, '{"path": "tides.md", "content": "The Moon causes two tides a day."}']
  - when: [Write 100 words]
    text: The Moon causes two tides a day.
  - when: [rise and fall]
    text: The Moon causes tides. There are two a day. The Sun changes their height.
  - calls: [fetch, '{"url": "https://en.wikipedia.org/wiki/Tide"}']
commands:
  - starts: baton run research.toml --session
    exit: 3
  - starts: baton step
    keys:
      - see: READY
      - press: c
      - see: a approve
      - press: a
      - see: Wrote the file
