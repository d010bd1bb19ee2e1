commands:
  - { starts: uv tool install, run_by: the release workflow }
  - { starts: pipx install, run_by: the release workflow }
  - { starts: cargo install, run_by: the release workflow }
  - { starts: uvx maturin build, run_by: the release workflow }
  - { starts: baton man, after: test -s ~/.local/share/man/man1/baton-fork.1 }
