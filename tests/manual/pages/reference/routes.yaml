fragments: |
  agents() { printf '[agents.%s]\n' "$@"; }
  if [ $N = 1 ]; then
    while read -r route; do
      { agents first; echo 'emit = "input"'; echo "$route"; agents writer legal security drafter sql worker planner deployer; } > whole.toml
      baton check whole.toml
    done < fragment.toml
  else
    { cat fragment.toml; echo 'next = "critic"'; agents critic; echo 'emit = "received"'; echo 'next = "drafter"'; agents editor; } > whole.toml
    baton check whole.toml
  fi
